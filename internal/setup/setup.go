// Package setup turns a setup file into a change to the catalog.
//
// A file names only what it sets: any object or key that it leaves out stays, and null clears a key.
package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
)

// Plan is what a file would do.
type Plan struct {
	Change *catalog.Change
	Notes  []string
}

type planner struct {
	decoder
	Plan
	old   *catalog.Catalog
	lines map[[2]string]int // where the file names each kind and id
}

// Read plans a file, in YAML or JSON, against a catalog. It reports all the file's faults, each with its line.
func Read(cat *catalog.Catalog, name string, data []byte) (*Plan, error) {
	p := &planner{
		decoder: decoder{file: name, budget: 1_000_000 + 10*len(data)},
		Plan:    Plan{Change: &catalog.Change{Version: cat.Version + 1}},
		old:     cat, lines: map[[2]string]int{},
	}
	var root, another yaml.Node
	parser := yaml.NewDecoder(bytes.NewReader(data))
	if err := parser.Decode(&root); errors.Is(err, io.EOF) {
		return nil, fault.New(fault.InvalidSetup, "%s is empty", name)
	} else if err != nil {
		return nil, fault.New(fault.InvalidSetup, "%s: %s", name, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if err := parser.Decode(&another); !errors.Is(err, io.EOF) && (err != nil || !isNull(another.Content[0])) {
		return nil, fault.New(fault.InvalidSetup, "%s holds more than one YAML document; apply them one by one", name)
	}
	p.readRoot(root.Content[0])
	if p.problems == nil {
		p.checkWhole(cat.With(p.Change))
	}
	if p.problems != nil {
		return nil, fault.New(fault.InvalidSetup, "%s", strings.Join(p.problems, "\n"))
	}
	return &p.Plan, nil
}

func (p *planner) readRoot(node *yaml.Node) {
	settings, pairs := draft(p.old.Settings), p.pairs(node, 0)
	lists := p.object(pairs, reflect.ValueOf(settings).Elem(), reflect.ValueOf(*catalog.DefaultSettings()), "advertisers", "sources")
	for _, setting := range pairs {
		p.lines[[2]string{"setting", setting.key.Value}] = setting.key.Line
	}
	settings.Currency = strings.ToUpper(settings.Currency)
	p.checkSettings(settings)
	if record(p, "settings", "", p.old.Settings, settings) {
		p.Change.Settings = settings
	}
	p.each(lists, "advertisers", "advertiser", p.readAdvertiser)
	p.each(lists, "sources", "source", p.readSource)
}

// each reads the objects listed under a key, once it has checked their ids.
func (p *planner) each(lists map[string]pair, key, kind string, read func(id string, line int, pairs []pair)) {
	list, present := lists[key]
	if !present {
		return
	}
	for _, node := range p.items(list) {
		pairs := p.pairs(node, 0)
		id := scalarUnder(pairs, "id")
		if first, named := p.lines[[2]string{kind, id}]; named && id != "" {
			p.problem(node.Line, "the %s %s is already on line %d", kind, fault.Quote(id), first)
		} else if err := checkID(id); err != nil {
			p.problem(node.Line, "the %s's id %v", kind, err)
		}
		p.lines[[2]string{kind, id}] = node.Line
		read(id, node.Line, pairs)
	}
}

// update returns a copy of an object with the file's keys set, and the pairs under the nested keys.
func update[T any](p *planner, old *T, pairs []pair, nested ...string) (*T, map[string]pair) {
	next := draft(old)
	return next, p.object(pairs, reflect.ValueOf(next).Elem(), reflect.Zero(reflect.TypeFor[T]()), nested...)
}

// record adds a step if an object is new or has changed, and reports whether it did.
func record[T any](p *planner, kind, id string, old, next *T) bool {
	step := catalog.Step{Action: "create", Kind: kind, ID: id}
	if old != nil {
		step.Action, step.Details = "update", differences("", reflect.ValueOf(old).Elem(), reflect.ValueOf(next).Elem())
		if step.Details == nil {
			return false
		}
	}
	p.Change.Steps = append(p.Change.Steps, step)
	return true
}

func (p *planner) readAdvertiser(id string, line int, pairs []pair) {
	old := p.old.Advertisers[id]
	next, lists := update(p, old, pairs, "campaigns")
	if old != nil && next.OpeningBalance != old.OpeningBalance {
		next.OpeningBalance = old.OpeningBalance
		p.Notes = append(p.Notes, fmt.Sprintf("%s:%d: %s exists, so its opening_balance is ignored; top it up instead", p.file, line, id))
	}
	p.checkAdvertiser(line, next)
	if record(p, "advertiser", id, old, next) {
		p.Change.Advertisers = append(p.Change.Advertisers, next)
	}
	p.each(lists, "campaigns", "campaign", func(campaign string, line int, pairs []pair) { p.readCampaign(id, campaign, line, pairs) })
}

func (p *planner) readCampaign(advertiser, id string, line int, pairs []pair) {
	old, problems := p.old.Campaigns[id], len(p.problems)
	next, lists := update(p, old, pairs, "ads")
	if ads, named := lists["ads"]; named {
		next.Groups = slices.Clone(next.Groups)
		at := slices.IndexFunc(next.Groups, func(g catalog.Group) bool { return g.ID == catalog.DefaultGroup })
		if at < 0 {
			at, next.Groups = len(next.Groups), append(next.Groups, catalog.Group{ID: catalog.DefaultGroup})
		}
		p.value(ads, reflect.ValueOf(&next.Groups[at].Ads).Elem(), reflect.ValueOf([]catalog.Ad(nil)))
	}
	if old != nil && old.Advertiser != advertiser {
		p.problem(line, "the campaign %s belongs to %s; a campaign's id is unique in the deployment", id, old.Advertiser)
	}
	if old != nil && old.Pricing != next.Pricing {
		next.HighestBid = 0 // it was in another unit
		p.lock(catalog.Lock{Campaign: id, Refusal: p.locked(line, "the pricing of "+id)})
	}
	next.Advertiser, next.HighestBid = advertiser, max(next.HighestBid, next.TopBid(), next.TopRaise().Raise(min(next.TopBid(), money.Max)))
	if len(p.problems) == problems { // a value that could not be read is not also missing
		p.checkCampaign(line, next)
	}
	if record(p, "campaign", id, old, next) {
		p.Change.Campaigns = append(p.Change.Campaigns, next)
	}
}

func (p *planner) readSource(id string, line int, pairs []pair) {
	old := p.old.Sources[id]
	next, _ := update(p, old, pairs)
	next.Format = strings.ToLower(next.Format)
	p.checkSource(line, next)
	if record(p, "source", id, old, next) {
		p.Change.Sources = append(p.Change.Sources, next)
	}
}

func (p *planner) lock(lock catalog.Lock) { p.Change.Locks = append(p.Change.Locks, lock) }

func (p *planner) locked(line int, what string) string {
	return fmt.Sprintf("%s:%d: %s cannot change once money has moved under it", p.file, line, what)
}
