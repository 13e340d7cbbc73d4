// Package bot tells a crawler's user agent from a person's, by general rules and not by a list of names.
//
// Refusing a real shopper costs more than passing a crawler, so the HTTP libraries that phone apps use
// (okhttp, Dalvik, CFNetwork) count as people, and a phone's model never counts against it.
package bot

import (
	"regexp"
	"strings"
)

// maxAgentBytes is how much of an agent is read. Real ones are far shorter.
const maxAgentBytes = 1024

// words appear in the agents of programs that say what they are.
var words = []string{
	"crawl", "spider", "slurp", "scrap", "archiver", "indexer", "fetcher", "harvest", "validator", "checker", "linkcheck",
	"monitor", "uptime", "pingdom", "scanner", "preview", "lighthouse", "pagespeed", "headless", "phantomjs", "puppeteer",
	"playwright", "selenium", "externalhit", "externalagent", "mediapartners", "google-", "-google", "googleother",
	"feedparser", "feedfetch", "-user/", "http://", "https://", "www.",
}

// tools start the agents of command-line clients and of libraries that run on servers.
var tools = []string{
	"curl/", "wget/", "python", "java/", "go-http-client", "libwww", "lwp", "php/", "guzzlehttp", "ruby", "node-fetch",
	"axios/", "postmanruntime", "httpie/", "aiohttp", "apachebench", "zgrab", "masscan", "nmap", "nikto", "sqlmap", "whatsapp/",
}

var (
	// deviceModel is the part of an Android agent that the phone's maker names: CUBOT X30, M BOT TAB 70.
	deviceModel = regexp.MustCompile(`android[ /]?[\d.]*;[^()]*(\([^()]*\)[^()]*)?\)`)
	// botName is a word that ends in "bot", or has it before a version or a mark.
	botName = regexp.MustCompile(`[a-z]*bots?([^a-z]|$)`)
	contact = regexp.MustCompile(`[a-z0-9](@|\[at\]|\(at\))[a-z][a-z0-9-]*\.[a-z]{2,}`)
)

// Is reports whether an agent is a crawler's. A missing agent is not.
func Is(agent string) bool {
	agent = strings.ToLower(strings.TrimSpace(agent[:min(len(agent), maxAgentBytes)]))
	for _, tool := range tools {
		if strings.HasPrefix(agent, tool) {
			return true
		}
	}
	if strings.Contains(agent, "android") && hasSign(agent) {
		agent = withoutModel(agent)
	}
	return hasSign(agent)
}

// withoutModel removes the phone's model, also where an app's browser repeats it at the end.
func withoutModel(agent string) string {
	device := deviceModel.FindString(agent)
	if strings.Contains(device, "http") || strings.Contains(device, "compatible") {
		return agent // a crawler that names itself inside the brackets
	}
	for word := range strings.FieldsFuncSeq(device, func(c rune) bool { return c < 'a' || c > 'z' }) {
		if hasSign(word) {
			agent = regexp.MustCompile(`(^|[^a-z])`+word+`([^a-z]|$)`).ReplaceAllString(agent, " ")
		}
	}
	return agent
}

func hasSign(agent string) bool {
	for _, word := range words {
		if strings.Contains(agent, word) {
			return true
		}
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
