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
	"screenshot", "thumb", "snapshot", "index", "archiv", "catalog", "research", "survey", "inspect", "optimiz", "webhook",
	"collector", "finder", "resolver", "metrics", "perl", "urllib", "backlink", "translat", "marketing", " dot ",
}

// tools start the agents of command-line clients and of libraries that run on servers.
var tools = []string{
	"curl", "wget", "python", "java", "go-http-client", "libwww", "lwp", "php", "guzzlehttp", "ruby", "node-fetch",
	"axios", "postmanruntime", "httpie", "aiohttp", "apachebench", "zgrab", "masscan", "nmap", "nikto", "sqlmap", "whatsapp",
}

// apps mark what people shop with, other than phones and computers. Such an agent may have any shape.
var apps = []string{
	"tv", "tizen", "webos", "web0s", "roku", "playstation", "xbox", "nintendo", "harmony", "watchos", "visionos", "mobile", "phone", "tablet", "ipod",
	"dart", "flutter", "unity", "unreal", "electron", "cronet", "ktor", "react-native", "reactnative", "httpclient/unavailable", // kits for apps
	"micromessenger", "wechat", "alipay", "shop", "store", "app/",
	"deno/", "bun/", // a shop's server, as the bare node is
}

var (
	browsers = []string{"mozilla", "opera", "browser", "msie", "internet explorer", "chrome", "firefox", "safari", "edge/", "edg/", "webkit", "samsung", "sleipnir", "lynx", "links ("}
	systems  = []string{"windows", "win32", "win64", "wininet", "macintosh", "macos", "mac os", "os x", "darwin", "linux", "x11", "bsd"}
	// chores show that what runs on such a system fetches by itself, as an office suite does to try a link.
	chores = []string{"office", "diagnos", "http", "python", "java", "node/", "node.js", "gnu", "amd64"}
	// addOnAgents show where the word "agent" may come from a browser's add-on.
	addOnAgents = []string{"user-agent", "masking-agent", "msie", "trident"}

	// phones appear in the agents of phones and of their apps.
	phones = []string{"cfnetwork", "okhttp", "dalvik", "alamofire", "android", "iphone", "ipad", "midp"}
	iOS    = regexp.MustCompile(`(^|[^a-z])ios[ /]`) // not axios or Nagios
	// oldBrowsers let add-ons put their makers' names and links in the agent.
	// MSIE alone is not enough: crawlers borrow it.
	oldBrowsers = []string{"trident", "sv1", ".net clr", "embedded", "konqueror", "browser"}
	links       = []string{"http://", "https://", "www."}

	// deviceModel is the part of an Android agent that the phone's maker names: CUBOT X30, M BOT TAB 70.
	deviceModel = regexp.MustCompile(`android[ /]?[\d.]*;[^()]*(\([^()]*\)[^()]*)?\)`)
	// botName is a word that ends in "bot", or has it before a version or a mark.
	botName = regexp.MustCompile(`[a-z]*bot([^a-z]|$)`)
	contact = regexp.MustCompile(`[a-z0-9](@|\[at\]|\(at\))[a-z][a-z0-9-]*\.[a-z]{2,}`)
	domain  = regexp.MustCompile(`[a-z0-9]\.(com|org|net|io|ai)([^a-z0-9.]|$)`)
	letters = regexp.MustCompile(`[a-z]+`)

	// placeholder is what a log holds in place of an agent: a word, a code or a hash. It says too little to refuse.
	placeholder = regexp.MustCompile(`^\(?([\p{Ll}\p{Lo} ]*|\p{Lu}+|\p{Lu}\p{Ll}+|\pL+_\pL+|(?i:n/a|[\da-f.-]+))\)?$`)
	// remark is a phrase added to the comment "(KHTML, like Gecko)", which browsers leave as it is.
	remark = regexp.MustCompile(`\(khtml, like gecko[;,] [^ )]+ `)
	// stamp is a product with a build number in place of a version.
	stamp = regexp.MustCompile(`^[a-z]+/\d{3,}$`)
)

// Is reports whether an agent is a crawler's. A missing agent is not.
func Is(agent string) bool {
	written := strings.TrimSpace(agent[:min(len(agent), maxAgentBytes)])
	agent = strings.ToLower(written)
	onPhone, old := hasAny(agent, phones) || strings.Contains(agent, "ios") && iOS.MatchString(agent), hasAny(agent, oldBrowsers)
	switch {
	case !old && hasAny(agent, links), remark.MatchString(agent):
		return true
	case onPhone:
		return hasSign(agent) && hasSign(withoutNames(agent))
	case hasSign(agent), isTool(agent), !old && tellsOfItself(agent):
		return true
	case hasAny(agent, apps):
		return false
	case hasAny(agent, browsers):
		return isAltered(agent)
	}
	// It names no browser. If it names no system either, it is nothing that a person could hold.
	return hasAny(agent, chores) || !hasAny(agent, systems) && !placeholder.MatchString(written)
}

// tellsOfItself finds a crawler's job or site, or a claim to be compatible that names no browser.
// A proxy that says "via" names its own site, and may have a person behind it.
func tellsOfItself(agent string) bool {
	return hasAny(agent, jobs) || domain.MatchString(agent) && !strings.Contains(agent, "(via ") ||
		strings.Contains(agent, "compatible; ") && !strings.Contains(agent, "windows") && !strings.Contains(agent, "msie")
}

// isAltered finds a desktop browser's agent that a program has added to or cut short.
// One more product with a version is no sign: every new browser and add-on is one.
func isAltered(agent string) bool {
	last := agent[strings.LastIndexByte(agent, ' ')+1:]
	switch {
	case strings.Contains(agent, "agent") && !hasAny(agent, addOnAgents):
		return true
	case hasAny(last, browsers), strings.HasPrefix(last, "gecko"):
		return false
	case strings.Contains(agent, "x11") && last == letters.FindString(last):
		return true // a bare name, on the system that servers run
	case strings.Count(agent, ")") == 1 && strings.HasSuffix(agent, ") "+last) && !hasAny(agent, []string{"msie", "opera"}):
		return true // a product with no engine before it
	}
	return stamp.MatchString(last) && !strings.Contains(agent, "macintosh") // where apps' web views end so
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
