package bot

import "testing"

func TestIs(t *testing.T) {
	const chrome = ") AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Mobile Safari/537.36"
	for agent, want := range map[string]bool{
		"":                                      false,
		"okhttp/4.12.0":                         false,
		"Shop/5.2 CFNetwork/1494 Darwin/23.4.0": false,
		"Dalvik/2.1.0 (Linux; U; Android 9; CUBOT_X19 Build/PPR1)":                     false,
		"Mozilla/5.0 (Linux; Android 9; Spider 9 (2020)" + chrome:                      false,
		"Mozilla/5.0 (Linux; Android 8; M BOT 51" + chrome + " [FBAN/App;FBDV/M BOT;]": false,
		"Mozilla/5.0 (Linux; Android 6; Nexus 5X" + chrome + " (compatible; AnyBot/2)": true,
		"Mozilla/5.0 (Linux; Android 7; compatible; AnySpider)":                        true,
		"Mozilla/5.0 (X11; Linux x86_64) HeadlessChrome/120.0.0.0":                     true,
		"Reader/1.0 (+https://reader.example/about)":                                   true,
		"Survey (ops@survey.example)":                                                  true,
		"curl/8.5.0":                                                                   true,
		"python-requests/2.32":                                                         true,

		"node": false, "undici": false, "axios/1.7.2": true, "Feedly/90 (iOS 17.4)": false,
		"Talbots/5.1 CFNetwork/1410 Darwin/22.6.0":             false,
		"iRobot/7.1 CFNetwork/1410 Darwin/22.6.0":              false,
		"RubyLane/3.1 CFNetwork/1410 Darwin/22.6.0":            false,
		"Scrapbook/3.1 CFNetwork/1410 Darwin/22.6.0":           false,
		"iRobot/7.1 (com.irobot.home; iOS 16.6) Alamofire/5.6": false,

		"Mozilla/4.0 (compatible; MSIE 8.0; Embedded Web Browser from: http://bsalsa.com/)": false,
		"Mozilla/5.0 (Linux; Android 8.0; Pixel 2 Build/OPD3; Storebot-Google/1.0" + chrome: true,

		"meta-externalads/1.1": true, "facebookcatalog/1.0": true, "Google Favicon": true,
		"Mozilla/5.0 (Windows NT 5.1) Firefox/11.0 (via ggpht.com GoogleImageProxy)": true,
		"Mozilla/5.0 (X11; Linux x86_64) Chrome/120.0 NewRelicSynthetics/1.0":        true,
	} {
		if Is(agent) != want {
			t.Errorf("%q: want %v", agent, want)
		}
	}
}
