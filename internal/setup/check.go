package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/permille/permille/internal/calendar"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/source"
)

const (
	maxIDBytes   = 200
	maxTextBytes = 2048
	maxPixels    = 10_000
	maxTreeDepth = 8
)

// CheckID says what is wrong with an id, in words that follow its key.
func CheckID(id string) error {
	switch {
	case id == "":
		return errors.New("is missing")
	case len(id) > maxIDBytes:
		return fmt.Errorf("is longer than %d bytes", maxIDBytes)
	case id != strings.TrimSpace(id) || strings.ContainsFunc(id, unicode.IsControl) || id == "." || id == ".." || id == "/":
		return fmt.Errorf("%s cannot be /, . or .., hold a control character, or start or end with a space", fault.Quote(id))
	}
	return nil
}

var currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)

func (p *planner) checkSettings(settings *catalog.Settings) {
	if !currencyCode.MatchString(settings.Currency) {
		p.problem(p.lines[[2]string{"setting", "currency"}], "currency: %s is not a code of three letters, such as USD", fault.Quote(settings.Currency))
	}
	rules, line := settings.Rules, p.lines[[2]string{"setting", "rules"}]
	const second, day = calendar.Span(calendar.SecondMillis), calendar.Span(calendar.DayMillis)
	within(p, line, "rules.future_tolerance", rules.FutureTolerance, 0, day)
	within(p, line, "rules.dedup_window", rules.DedupWindow, second, 7*day)
	within(p, line, "rules.dedup_memory", rules.DedupMemory, max(day, rules.DedupWindow), 3650*day)
	within(p, line, "rules.double_click_window", rules.DoubleClickWindow, 0, day)
	within(p, line, "rules.click_flood_window", rules.ClickFloodWindow, second, day)
	// At most a click a second, which bounds what is remembered of one visitor and ad.
	within(p, line, "rules.click_flood_clicks", rules.ClickFloodClicks, 1, max(int(rules.ClickFloodWindow/second), 1))
	within(p, line, "rules.visitors_per_person", rules.VisitorsPerPerson, 1, catalog.MaxVisitorsPerPerson)
	within(p, line, "rules.install_window", rules.InstallWindow, 0, 90*day)
	within(p, line, "rules.impressions_per_day", rules.ImpressionsPerDay, 1, 1<<31-1)
	within(p, line, "rules.lateness", rules.Lateness, second, maxLateness)
	p.checkOwnRules(line, &rules)
	p.checkAudit(p.lines[[2]string{"setting", "audit"}], settings.Audit)
	p.checkFinance(p.lines[[2]string{"setting", "finance"}], settings.Finance)

	auction, line := settings.Auction, p.lines[[2]string{"setting", "auction"}]
	within(p, line, "auction.slots_per_seller", auction.SlotsPerSeller, 0, 1000)
	within(p, line, "auction.keyword_fit", auction.KeywordFit, 0, money.Whole)
	within(p, line, "auction.exploration", auction.Exploration, 0, money.Whole)
}

func (p *planner) checkTrafficShape(line int, shape *catalog.TrafficShape) {
	if shape.Date == 0 {
		p.problem(line, "a traffic shape needs a date")
	}
	if len(shape.Hours) != 24 {
		p.problem(line, "hours: a traffic shape needs 24 numbers, not %d", len(shape.Hours))
	} else if slices.Min(shape.Hours) < 0 || slices.Max(shape.Hours) == 0 {
		p.problem(line, "hours: no number of a traffic shape may be negative, and one must be more than 0")
	}
}

func (p *planner) checkIDOf(line int, key, id string) {
	if err := CheckID(id); err != nil {
		p.problem(line, "%s %v", key, err)
	}
}

// tidy leaves single spaces between a text's words, and nothing that a spreadsheet's cell could not hold.
func tidy(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }), " ")
}

func (p *planner) checkURL(line int, key, address string) {
	if address == "" {
		return
	}
	p.checkLength(line, key, address)
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		p.problem(line, "%s: %s is not an http or https address", key, fault.Quote(address))
	}
}

func (p *planner) checkLength(line int, key, text string) {
	if len(text) > maxTextBytes {
		p.problem(line, "%s is longer than %d bytes", key, maxTextBytes)
	}
}

func (p *planner) checkCount(line int, key string, count, most int) {
	if count > most {
		p.problem(line, "%s has %d entries; the limit is %d", key, count, most)
	}
}

func (p *planner) checkSize(line, width, height int) {
	if (width == 0) != (height == 0) {
		p.problem(line, "width and height go together: give both or neither")
	}
	within(p, line, "width", width, 0, maxPixels)
	within(p, line, "height", height, 0, maxPixels)
}

func within[T cmp.Ordered](p *planner, line int, key string, value, least, most T) {
	if value < least || value > most {
		p.problem(line, "%s is %v; it must be from %v to %v", key, value, least, most)
	}
}

func (p *planner) checkAdvertiser(line int, advertiser *catalog.Advertiser) {
	if advertiser.SpendsParentFunds && advertiser.Parent == "" {
		p.problem(line, "%s has spends_parent_funds but no parent", advertiser.ID)
	}
	if advertiser.SpendsParentFunds && advertiser.OpeningBalance != (catalog.Funds{}) {
		p.problem(line, "%s spends its parent's funds, so it can have no opening_balance", advertiser.ID)
	}
	p.checkTerms(line, advertiser)
	for _, window := range []*calendar.Span{advertiser.Attribution.ClickWindow, advertiser.Attribution.ViewWindow} {
		if window != nil {
			within(p, line, "an attribution window", *window, 0, calendar.Span(90*calendar.DayMillis))
		}
	}
}

var topicName = regexp.MustCompile(`^[\w.-]{0,249}$`)

func (p *planner) checkSource(line int, layout *catalog.Source) {
	if err := source.Check(layout); err != nil {
		p.problem(line, "the source %s: %v", layout.ID, err)
	}
	for _, folder := range []string{layout.Folder, layout.Archive} {
		if folder != "" && !fs.ValidPath(folder) {
			p.problem(line, "the source %s: %s must be a path inside the server's --inbox, such as logs/web", layout.ID, fault.Quote(folder))
		}
	}
	if layout.Lateness != nil {
		within(p, line, "lateness", *layout.Lateness, calendar.Span(calendar.SecondMillis), maxLateness)
	}
	if !topicName.MatchString(layout.Topic) {
		p.problem(line, "the topic of the source %s must be up to 249 letters, digits, dots, dashes and underscores", layout.ID)
	} else if layout.Topic != "" && layout.Columns == nil && layout.Format != "" && layout.Format != source.JSONLines && layout.Format != source.AccessLog {
		p.problem(line, "the source %s needs columns, since a topic has no header row", layout.ID)
	}
}

// checkWhole checks what depends on other objects, and notes what money may have locked.
func (p *planner) checkWhole(next *catalog.Catalog) {
	ids := slices.Sorted(maps.Keys(next.Advertisers))
	lineOf := func(id string) int { return p.lines[[2]string{"advertiser", id}] }
	for _, id := range ids {
		depth := 0
		for range next.Lineage(id) {
			if depth++; depth > maxTreeDepth {
				p.problem(lineOf(id), "the parents of %s go round in a circle, or are more than %d deep", id, maxTreeDepth)
				break
			}
		}
		if parent := next.Advertisers[id].Parent; parent != "" && next.Advertisers[parent] == nil && len(p.problems) < maxProblems {
			p.problem(lineOf(id), "%s", fault.Unknown("parent", parent, ids))
		}
	}
	if p.problems != nil {
		return
	}
	if p.change.Advertisers != nil {
		p.checkActivities(next, ids)
	}
	for _, check := range p.later {
		check(next)
	}

	if p.old.Settings.Currency != next.Settings.Currency {
		refusal := p.locked(p.lines[[2]string{"setting", "currency"}], "the currency")
		p.lock(catalog.Lock{Accounts: slices.Sorted(maps.Keys(p.old.Advertisers)), Refusal: refusal})
	}
	openings := map[string]money.Micros{}
	for _, id := range ids {
		old, now, root := p.old.Advertisers[id], next.Advertisers[id], next.Root(id)
		if openings[root] += now.OpeningBalance.Cash + now.OpeningBalance.Bonus + now.CreditLimit; openings[root] > money.Max {
			p.problem(lineOf(id), "the opening balances and credit limits in the tree of %s are over the limit of %s", root, money.Max)
			return
		}
		lock := func(refusal string) { p.lock(catalog.Lock{Accounts: []string{id}, Refusal: refusal}) }
		switch {
		case old == nil:
		case old.Parent != now.Parent || old.SpendsParentFunds != now.SpendsParentFunds:
			p.lock(catalog.Lock{Accounts: []string{id}, Tree: old.Parent != now.Parent, Refusal: p.locked(lineOf(id), "the parent of "+id+", and whose funds it spends,")})
		case p.old.Zone(old) != next.Zone(now) && old.Timezone != now.Timezone:
			lock(p.locked(lineOf(id), "the timezone of "+id))
		case p.old.Zone(old) != next.Zone(now):
			lock(p.locked(p.lines[[2]string{"setting", "timezone"}], "the timezone of "+id) +
				fmt.Sprintf("; to change only the platform's, give that advertiser `timezone: %s`", p.old.Zone(old)))
		}
	}
}
