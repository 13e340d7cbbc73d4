// Package setup plans changes to the catalog, from a setup file, a request, a sheet of campaigns or a feed of products.
// All of them go through one planner, so each rule is written once.
//
// An input names only what it sets: any object or key that it leaves out stays, and null clears a key.
package setup

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

// Plan is what an input would do.
type Plan struct {
	Change *catalog.Change
	Notes  []string
}

// Scope is the advertiser to whose tree a change is limited.
type Scope string

// Operator is the scope with no limit.
const Operator Scope = ""

// Holds reports whether an advertiser is in the scope.
func (s Scope) Holds(cat *catalog.Catalog, advertiser string) bool {
	return s == Operator || cat.Within(advertiser, string(s))
}

type planner struct {
	decoder
	change *catalog.Change
	old    *catalog.Catalog
	scope  Scope
	lines  map[[2]string]int             // where the input names each kind and id
	later  []func(next *catalog.Catalog) // checks that need the whole change

	owner    string // of the campaign being read
	banned   *bannedTerms
	suspects map[string]suspect // by keyword
}

func newPlanner(cat *catalog.Catalog, scope Scope, where func(line int) string, budget int) *planner {
	p := &planner{change: &catalog.Change{Version: cat.Version + 1}, old: cat, scope: scope, lines: map[[2]string]int{}, suspects: map[string]suspect{}}
	p.decoder = decoder{where: where, budget: budget, admit: p.admitItem}
	return p
}

func budgetFor(data []byte) int { return 1_000_000 + 10*len(data) }

// finish returns the plan, or all the input's faults under a code.
func (p *planner) finish(code fault.Code) (*Plan, error) {
	if p.problems == nil {
		seen := *p.change
		if p.later == nil {
			seen.Products = nil // no other check needs them, and a copy of a large shop's is dear
		}
		p.checkWhole(p.old.With(&seen))
	}
	if p.problems != nil {
		return nil, fault.New(code, "%s", strings.Join(p.problems, "\n"))
	}
	return &Plan{p.change, p.notes[:min(len(p.notes), maxProblems)]}, nil
}

// Read plans a file, in YAML or JSON, against a catalog. It reports all the file's faults, each with its line.
func Read(cat *catalog.Catalog, name string, data []byte) (*Plan, error) {
	root, err := parse(name, data)
	if err != nil {
		return nil, err
	}
	p := newPlanner(cat, Operator, func(line int) string { return fmt.Sprintf("%s:%d: ", name, line) }, budgetFor(data))
	p.readRoot(root)
	return p.finish(fault.InvalidSetup)
}

func (p *planner) readRoot(node *yaml.Node) {
	settings, pairs := draft(p.old.Settings), p.pairs(node, 0)
	lists := p.object(pairs, reflect.ValueOf(settings).Elem(), reflect.ValueOf(*catalog.DefaultSettings()),
		"placements", "audiences", "products", "advertisers", "sources", "channels")
	for _, setting := range pairs {
		p.lines[[2]string{"setting", setting.key.Value}] = setting.key.Line
	}
	settings.Currency = strings.ToUpper(settings.Currency)
	p.checkSettings(settings)
	if record(p, catalog.Step{Kind: "settings"}, p.old.Settings, settings) {
		p.change.Settings = settings
	}
	p.each(lists, "placements", "placement", p.readPlacement)
	p.each(lists, "audiences", "audience", p.readAudience)
	p.each(lists, "products", "product", p.readProduct)
	p.recordProducts()
	p.each(lists, "advertisers", "advertiser", p.readAdvertiser)
	p.each(lists, "sources", "source", p.readSource)
	p.each(lists, "channels", "channel", p.readChannel)
}

func (p *planner) settings() *catalog.Settings { return cmp.Or(p.change.Settings, p.old.Settings) }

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
		} else if err := CheckID(id); err != nil {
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
func record[T any](p *planner, step catalog.Step, old, next *T) bool {
	if step.Action, step.Details = "update", differences(old, next); old == nil {
		step.Action = "create"
	} else if step.Details == nil {
		return false
	}
	p.change.Steps = append(p.change.Steps, step)
	return true
}

func (p *planner) readAdvertiser(id string, line int, pairs []pair) {
	old := p.old.Advertisers[id]
	next, lists := update(p, old, pairs, "campaigns", "creatives")
	if old != nil && next.OpeningBalance != old.OpeningBalance {
		next.OpeningBalance = old.OpeningBalance
		p.notes = append(p.notes, p.where(line)+id+" exists, so its opening_balance is ignored; top it up instead")
	}
	p.checkAdvertiser(line, next)
	p.checkBilling(line, next)
	if record(p, catalog.Step{Kind: "advertiser", ID: id, Advertiser: id}, old, next) {
		p.change.Advertisers = append(p.change.Advertisers, next)
	}
	p.each(lists, "creatives", "creative", func(creative string, line int, pairs []pair) { p.readCreative(id, creative, line, pairs) })
	p.each(lists, "campaigns", "campaign", func(campaign string, line int, pairs []pair) { p.readCampaign(id, campaign, line, pairs) })
}

func (p *planner) readSource(id string, line int, pairs []pair) {
	old := p.old.Sources[id]
	next, _ := update(p, old, pairs)
	next.Format = strings.ToLower(next.Format)
	p.checkSource(line, next)
	if record(p, catalog.Step{Kind: "source", ID: id}, old, next) {
		p.change.Sources = append(p.change.Sources, next)
	}
}

func (p *planner) lock(lock catalog.Lock) { p.change.Locks = append(p.change.Locks, lock) }

func (p *planner) locked(line int, what string) string {
	return p.where(line) + what + " cannot change once money has moved under it"
}
