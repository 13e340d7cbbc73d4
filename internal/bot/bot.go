// Package bot tells a crawler's user agent from a person's, by general rules and not by a list of names.
//
// Refusing a real shopper costs more than passing a crawler, so the HTTP libraries that phone apps use
// (okhttp, Dalvik, CFNetwork) count as people, and neither a phone's model nor an app's name counts against it.
package bot

import (
	"regexp"
	"slices"
	"strings"
)

// maxAgentBytes is how much of an agent is read. Real ones are far shorter.
const maxAgentBytes = 1024

// words appear in the agents of programs that say what they are.
var words = []string{
	"crawl", "spider", "slurp", "scrape", "scrapy", "scraping", "archiver", "indexer", "fetcher", "harvest", "validator", "checker",
	"linkcheck", "monitor", "uptime", "pingdom", "scanner", "preview", "lighthouse", "pagespeed", "headless", "phantomjs", "puppeteer",
	"playwright", "selenium", "synthetic", "externalhit", "-external", "mediapartners", "google-", "-google", "googleother",
	"imageproxy", "favicon", "feedparser", "feedfetch", "robots", "-user/", "+http",
}

// jobs name what a program does. An app's name may hold one, so they count only away from phones.
var jobs = []string{
	"check", "scan", "fetch", "feed", "rss", "probe", "audit", "seo", "sitemap", "parser", "extract", "analy", "verif", "valid",
	"screenshot", "thumbnail", "snapshot", "index", "archiv", "catalog", "research", "survey", "inspect", "optimiz", "webhook",
	"collector", "finder", "resolver", "metrics", "perl", "urllib",
}

// tools start the agents of command-line clients and of libraries that run on servers.
var tools = []string{
	"curl", "wget", "python", "java", "go-http-client", "libwww", "lwp", "php", "guzzlehttp", "ruby", "node-fetch",
	"axios", "postmanruntime", "httpie", "aiohttp", "apachebench", "zgrab", "masscan", "nmap", "nikto", "sqlmap", "whatsapp",
}

var (
	// phones appear in the agents of phones and of their apps.
	phones = []string{"cfnetwork", "okhttp", "dalvik", "alamofire", "android", "iphone", "ipad", "midp"}
	iOS    = regexp.MustCompile(`(^|[^a-z])ios[ /]`) // not axios or Nagios
	// oldBrowsers call themselves compatible, as crawlers do, and let add-ons put their makers' links in the agent.
	oldBrowsers = []string{"msie", "trident", "konqueror", "browser"}
	links       = []string{"http://", "https://", "www."}

	// deviceModel is the part of an Android agent that the phone's maker names: CUBOT X30, M BOT TAB 70.
	deviceModel = regexp.MustCompile(`android[ /]?[\d.]*;[^()]*(\([^()]*\)[^()]*)?\)`)
	// botName is a word that ends in "bot", or has it before a version or a mark.
	botName = regexp.MustCompile(`[a-z]*bot([^a-z]|$)`)
	contact = regexp.MustCompile(`[a-z0-9](@|\[at\]|\(at\))[a-z][a-z0-9-]*\.[a-z]{2,}`)
	domain  = regexp.MustCompile(`[a-z]\.(com|org|net|io|ai)([^a-z0-9.]|$)`)
	letters = regexp.MustCompile(`[a-z]+`)
)

// Is reports whether an agent is a crawler's. A missing agent is not.
func Is(agent string) bool {
	agent = strings.ToLower(strings.TrimSpace(agent[:min(len(agent), maxAgentBytes)]))
	onPhone, old := hasAny(agent, phones) || strings.Contains(agent, "ios") && iOS.MatchString(agent), hasAny(agent, oldBrowsers)
	switch {
	case !old && hasAny(agent, links):
		return true
	case onPhone:
		return hasSign(agent) && hasSign(withoutNames(agent))
	case hasSign(agent) || isTool(agent):
		return true
	}
	// Away from phones, a crawler also shows itself by its job or its site, or as compatible with no browser.
	return !old && (hasAny(agent, jobs) || domain.MatchString(agent) ||
		strings.Contains(agent, "(compatible; ") && !strings.Contains(agent, "windows"))
}

func hasAny(agent string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(agent, part) })
}

// isTool takes only a whole word for a tool's name: RubyLane is a shop.
func isTool(agent string) bool {
	return slices.ContainsFunc(tools, func(tool string) bool {
		rest, found := strings.CutPrefix(agent, tool)
		return found && (rest == "" || rest[0] < 'a' || rest[0] > 'z')
	})
}

// withoutNames removes the app's name and the phone's model, also where the agent repeats them.
func withoutNames(agent string) string {
	if strings.Contains(agent, "compatible") {
		return agent // how a crawler brings in its own name
	}
	app := agent[:max(strings.IndexAny(agent, "/("), 0)]
	model, _, _ := strings.Cut(deviceModel.FindString(agent), "build/")
	names := letters.FindAllString(app+" "+model, -1)
	return letters.ReplaceAllStringFunc(agent, func(word string) string {
		if hasSign(word) && slices.Contains(names, word) {
			return " "
		}
		return word
	})
}

func hasSign(agent string) bool {
	if hasAny(agent, words) {
		return true
	}
	if strings.Contains(agent, "bot") {
		for _, name := range botName.FindAllString(agent, -1) {
			if !strings.HasPrefix(name, "cubot") {
				return true
			}
		}
	}
	return strings.ContainsAny(agent, "@[") && contact.MatchString(agent)
}
