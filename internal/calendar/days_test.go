package calendar

import "testing"

func TestADayStartsAtItsFirstInstantEvenWhereMidnightIsSkippedOrRepeated(t *testing.T) {
	for _, name := range []string{"America/Havana", "America/Santiago", "Asia/Beirut", "Atlantic/Azores", "Asia/Kolkata"} {
		zone, err := LoadZone(name)
		days, badDays := ParseDays("2027-01-01..2027-12-31")
		if err != nil || badDays != nil {
			t.Fatal(err, badDays)
		}
		for day := days.First; day <= days.Last; day++ {
			if start := zone.Start(day); zone.Day(start) != day || zone.Day(start-1) != day-1 {
				t.Errorf("%s does not start at %s", day, zone.Time(start))
			}
		}
	}
}

func TestDaysAreSpelledAsBrieflyAsTheyCanBe(t *testing.T) {
	for text, want := range map[string]string{
		"2028-02-01..2028-02-29": "2028-02", "2028-02-01..2028-02-28": "2028-02-01..2028-02-28", "2027-12": "2027-12", "2027-05-03..2027-05-03": "2027-05-03",
		"2027-05-04..2027-05-03": "", "2027-13": "", "2027-05-03..": "",
	} {
		if days, err := ParseDays(text); (err != nil) != (want == "") || err == nil && days.String() != want {
			t.Errorf("%s gives %s, %v", text, days, err)
		}
	}
}
