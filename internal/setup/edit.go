package setup

import (
	"encoding/json"
	"strconv"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

// Edit is a request to create or update one campaign or creative.
type Edit struct {
	ID    string // empty to create the one that the body names
	Body  []byte // a JSON object, with the keys of a setup file and advertiser
	Merge bool   // keywords, categories and negatives that it does not name stay
}

func nowhere(int) string { return "" }

// EditCampaign plans an Edit of a campaign.
func EditCampaign(cat *catalog.Catalog, scope Scope, edit Edit) (*Plan, error) {
	p := newPlanner(cat, scope, nowhere, budgetFor(edit.Body))
	return p.edit("campaign", edit, p.campaignOwner, p.readCampaign)
}

// EditCreative plans an Edit of a creative.
func EditCreative(cat *catalog.Catalog, scope Scope, edit Edit) (*Plan, error) {
	p := newPlanner(cat, scope, nowhere, budgetFor(edit.Body))
	return p.edit("creative", edit, p.creativeOwner, func(advertiser, id string, line int, pairs []pair) {
		_, pairs = partition(pairs, "revision") // so that what the API gave can be sent back
		p.readCreative(advertiser, id, line, pairs)
	})
}

func (p *planner) campaignOwner(id string) string {
	if campaign := p.old.Campaigns[id]; campaign != nil {
		return campaign.Advertiser
	}
	return ""
}

func (p *planner) creativeOwner(id string) string {
	if creative := p.old.Creatives[id]; creative != nil {
		return creative.Advertiser
	}
	return ""
}

func (p *planner) edit(kind string, edit Edit, ownerOf func(id string) string, read func(advertiser, id string, line int, pairs []pair)) (*Plan, error) {
	if err := json.Unmarshal(edit.Body, new(struct{})); err != nil {
		return nil, fault.New(fault.InvalidRequest, "the body is not a JSON object: %v", err)
	}
	p.merges = edit.Merge
	naming, pairs := partition(p.pairs(parseJSON(edit.Body), 0), "id", "advertiser")
	id, owner := scalarUnder(naming, "id"), ownerOf(edit.ID)
	switch {
	case edit.ID == "" && ownerOf(id) != "":
		return nil, fault.New(fault.Conflict, "the id %s is in use; choose another for the %s", fault.Quote(id), kind)
	case edit.ID == "":
		p.checkIDOf(0, "id", id)
	case owner == "" || !p.scope.Holds(p.old, owner):
		return nil, fault.New(fault.NotFound, "unknown %s %s", kind, fault.Quote(edit.ID))
	case id != "" && id != edit.ID:
		p.problem(0, "a %s's id cannot change", kind)
	default:
		id = edit.ID
	}
	if advertiser := p.advertiserFor(0, scalarUnder(naming, "advertiser"), owner); p.problems == nil {
		read(advertiser, id, 0, append(pairs, entry("id", scalar(id, 0))))
	}
	return p.finish(fault.InvalidSetup)
}

// advertiserFor returns whose an object is to be: the named advertiser's, else its owner's, else the scope's.
// It returns nothing, and notes why, if that is no advertiser of the scope.
func (p *planner) advertiserFor(line int, named, owner string) string {
	switch {
	case named != "" && (p.old.Advertisers[named] == nil || !p.scope.Holds(p.old, named)):
		p.problem(line, "advertiser: %s", unknown(p, "advertiser", named, p.old.Advertisers))
		return ""
	case named != "":
		return named
	case owner != "" && p.scope.Holds(p.old, owner):
		return owner
	case p.scope == Operator:
		p.problem(line, "advertiser is missing, and the id is new")
	}
	return string(p.scope)
}

// Review plans the operator's verdict on a creative. With a revision, the creative must not have been edited since.
func Review(cat *catalog.Catalog, creative *catalog.Creative, verdict, note, revision string) (*Plan, error) {
	if revision != "" && revision != Revision(creative) {
		return nil, fault.New(fault.Conflict, "the creative %s has been edited since that revision; look at it again", creative.ID)
	}
	p := newPlanner(cat, Operator, nowhere, budgetFor(nil))
	p.readCreative(creative.Advertiser, creative.ID, 0, []pair{entry("review", scalar(verdict, 0)), entry("review_note", scalar(note, 0))})
	return p.finish(fault.InvalidRequest)
}

// Switch plans to stop or resume the auctions of a placement, or all of them if none is named.
func Switch(cat *catalog.Catalog, placement string, stopped bool) (*Plan, error) {
	p := newPlanner(cat, Operator, nowhere, budgetFor(nil))
	state := entry("stopped", scalar(strconv.FormatBool(stopped), 0))
	if placement == "" {
		p.readRoot(mapping(0, entry("auction", mapping(0, state))))
		return p.finish(fault.InvalidRequest)
	}
	if cat.Placements[placement] == nil {
		if !stopped {
			return nil, fault.New(fault.NotFound, "%s", unknown(p, "placement", placement, cat.Placements))
		}
		p.notes = append(p.notes, "no placement "+fault.Quote(placement)+" was declared, so check its spelling")
	}
	if !stopped && cat.Settings.Auction.Stopped {
		p.notes = append(p.notes, "all auctions are still stopped")
	}
	p.readRoot(mapping(0, entry("placements", sequence(0, mapping(0, entry("id", scalar(placement, 0)), state)))))
	return p.finish(fault.InvalidRequest)
}
