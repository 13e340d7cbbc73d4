package formula

import (
	"fmt"
	"strings"
	"testing"

	"github.com/permille/permille/internal/event"
)

func evaluate(text string) (string, error) {
	e := &event.Event{Type: event.Click, Time: 1000, Price: 100_000, Quantity: 3, Origin: &event.Origin{Source: "web"}}
	e.Text[event.IP], e.Text[event.Referrer] = "10.1.2.3", "https://shop.example/a?c=spring%20sale&x=%#c=no"
	f, err := Value(text)
	if err != nil {
		return "", err
	}
	var columns []string
	for _, name := range f.Columns {
		columns = append(columns, map[string]string{"unit price": "2.01", "big": "900719925474.099301", "long": strings.Repeat("a", 3000)}[name])
	}
	return f.Text(e, columns)
}

func TestAnExpressionGivesItsValueExactly(t *testing.T) {
	for text, want := range map[string]string{
		`type + "/" + source + "/" + string(time + 1)`:        "click/web/1001",
		`number(column("unit price")) * quantity`:             "6.03",
		`number(column("big")) + price * 2 - 0.1`:             "900719925474.199301",
		`price + 0.2 == 0.3 && price < 1 && 0 < price`:        "true",
		`(price > 1 ? price : 2 * price) == 0.2`:              "true",
		`price / 3 * 3`:                                       "0.1",
		`price * 1000`:                                        "100",
		`param(referrer, "c") | upper()`:                      "SPRING SALE",
		`within(ip, "10.0.0.0/8") && !within(os, "::/0")`:     "true",
		`split(referrer, "/")[2]`:                             "shop.example",
		`ip matches "^10\\." ? replace(ip, ".", "-") : nil`:   "10-1-2-3",
		`column("none") in ["a", "b"] ? column("long") : nil`: "",
	} {
		if got, err := evaluate(text); got != want || err != nil {
			t.Errorf("%s: %q, %v", text, got, err)
		}
	}
}

func TestWhatIsWrongOrUnboundedIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		`campaig`:                             `the nearest is "campaign"`,
		`$env`:                                "unknown field",
		`now()`:                               "unknown function",
		`repeat(ip, 1000000)`:                 "unknown function",
		`price.String()`:                      "cannot call methods",
		`map([1], # + 1)`:                     "",
		`let a = ip + ip; a + a`:              "cannot have loops, let",
		`len(1..1000000)`:                     "cannot have ranges",
		`ip matches referrer`:                 "must be in quotes",
		`ip matches "a{900}b{900}"`:           "expand to over",
		`column(ip)`:                          "one name, in quotes",
		`column("a") == 1`:                    "mismatched types",
		`split(ip, ".")`:                      "neither a text nor a number",
		`ip +`:                                "at character",
		`price / 0`:                           "division by zero",
		`number("1e999999")`:                  "is not a number",
		`replace(column("long"), "a", "aa")`:  "past 4 KiB",
		strings.Repeat("ip + ", 64) + "ip":    "over 64 times",
		strings.Repeat("1 + ", 3000) + "time": "longer than 8 KiB",
	} {
		if got, err := evaluate(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60s: %q, %v", text, got, err)
		}
	}
	if _, err := Condition(`ip`); !strings.Contains(fmt.Sprint(err), "expected bool") {
		t.Errorf("a text as a condition: %v", err)
	}
}
