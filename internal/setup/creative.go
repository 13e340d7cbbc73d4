package setup

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/permille/permille/internal/catalog"
)

const maxContentEntries = 50

// Revision names what a creative shows and where it leads: all that a review is about.
func Revision(c *catalog.Creative) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %d %q %q", c.Image, c.Width, c.Height, c.URL, c.Content))
	return hex.EncodeToString(sum[:16])
}

func (p *planner) readCreative(advertiser, id string, line int, pairs []pair) {
	old, problems := p.old.Creatives[id], len(p.problems)
	if old != nil && !p.owns(line, advertiser, "creative", id, old.Advertiser) {
		return
	}
	next, _ := update(p, old, pairs)
	next.Advertiser = advertiser
	if len(p.problems) == problems {
		p.checkCreative(line, next)
	}
	p.settleReview(line, cmp.Or(old, &catalog.Creative{}), next, pairs)
	if record(p, catalog.Step{Kind: "creative", ID: id, Advertiser: advertiser}, old, next) {
		if p.change.Creatives = append(p.change.Creatives, next); next.Review == catalog.Pending {
			p.notes = append(p.notes, "the creative "+id+" is not shown until it is approved")
		}
	}
}

// settleReview sends a seller's edit for review. The operator's edit is approved, unless it leaves in
// place something that a seller wrote and that nobody has approved.
func (p *planner) settleReview(line int, old, next *catalog.Creative, pairs []pair) {
	writesAll := names(pairs, "image") && (next.URL == "" || names(pairs, "url")) && (len(next.Content) == 0 || names(pairs, "content"))
	verdict := next.Review
	switch {
	case p.scope != Operator && (next.Review != old.Review || next.ReviewNote != old.ReviewNote):
		p.problem(line, "only the operator can set review and review_note")
	case Revision(old) == Revision(next):
	case p.scope != Operator:
		verdict = catalog.Pending
	case writesAll && !names(pairs, "review"):
		verdict = catalog.Approved
	}
	if next.Review = verdict; verdict != old.Review && (p.scope != Operator || !names(pairs, "review_note")) {
		next.ReviewNote = "" // it was about the old verdict
	}
}

func (p *planner) checkCreative(line int, creative *catalog.Creative) {
	if creative.Image == "" {
		p.problem(line, "the creative %s needs an image", creative.ID)
	}
	p.checkURL(line, "image", creative.Image)
	p.checkURL(line, "url", creative.URL)
	p.checkSize(line, creative.Width, creative.Height)
	p.checkLength(line, "review_note", creative.ReviewNote)
	p.checkCount(line, "content", len(creative.Content), maxContentEntries)
	for _, key := range slices.Sorted(maps.Keys(creative.Content)) {
		p.checkIDOf(line, "a key of content", key)
		p.checkLength(line, "a text of content", creative.Content[key])
	}
}
