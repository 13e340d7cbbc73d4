package kafka

import (
	"maps"
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

// entry is one message of the catalog's log. Any node may write any entry: whether it counts depends only on
// the entries before it, so all nodes agree without talking to each other.
type entry struct {
	ID   string `json:"id,omitempty"`
	Time int64  `json:"time,omitempty"`

	// A change counts if it makes the next version. If it has locks, each partition of the ledger must vote for it first.
	Change *catalog.Change `json:"change,omitempty"`
	Vote   *vote           `json:"vote,omitempty"`

	// A layout counts if it replaces the current one. Seed is the catalog of a deployment that was moved in.
	Layout   *layout         `json:"layout,omitempty"`
	Replaces string          `json:"replaces,omitempty"`
	Seed     *catalog.Change `json:"seed,omitempty"`
}

type vote struct {
	Change    string       `json:"change"` // its entry's id
	Partition int32        `json:"partition"`
	Refusal   *fault.Error `json:"refusal,omitempty"`
}

// span is the offsets between which an entry lies.
type span struct{ from, to int64 }

// proposal is a change that is not yet part of the catalog.
type proposal struct {
	entry
	span
}

// revision is what is remembered of an accepted change, for the partitions that have yet to act on it.
type revision struct {
	version, time int64
	effects       catalog.Effects
	span
	seq, steps int64 // of its rows in the history
}

// edition is what the catalog's log adds up to, as far as an offset. It never changes.
type edition struct {
	offset     int64
	catalog    *catalog.Catalog
	layout     layout
	pending    *proposal // awaits the ledger's votes
	revisions  []revision
	superseded chan struct{}
}

// since returns the revisions after a version.
func (e *edition) since(version int64) []revision {
	at, _ := slices.BinarySearchFunc(e.revisions, version+1, func(r revision, version int64) int { return int(r.version - version) })
	return e.revisions[at:]
}

// editor makes editions from entries.
type editor struct {
	edition
	unapplied   catalog.Change // making a catalog copies its maps, so it is done once for many changes
	advertisers map[string]*catalog.Advertiser
	voters      map[int32]bool
	nextSeq     int64
	verdicts    map[string]*fault.Error // since the last edition, by entry; nil is a yes
}

func newEditor() *editor {
	return &editor{edition: edition{catalog: catalog.New()}, advertisers: map[string]*catalog.Advertiser{}, verdicts: map[string]*fault.Error{}}
}

func (e *editor) version() int64 { return max(e.catalog.Version, e.unapplied.Version) }

func (e *editor) read(next entry, at span) {
	switch {
	case next.Layout != nil && next.Replaces == e.layout.ID:
		if e.layout = *next.Layout; next.Seed != nil {
			e.add(next.Seed)
		}
		e.verdicts[next.ID] = nil
	case next.Vote != nil:
		e.count(next.Vote)
	case next.Change == nil || next.Change.Version != e.version()+1 || e.pending != nil:
		e.verdicts[next.ID] = fault.New(fault.Conflict, "the catalog was changed meanwhile; try again")
	case len(next.Change.Locks) > 0:
		e.pending, e.voters = &proposal{next, at}, map[int32]bool{}
	default:
		e.accept(&proposal{next, at})
	}
}

func (e *editor) count(v *vote) {
	if e.pending == nil || v.Change != e.pending.ID {
		return
	}
	if e.voters[v.Partition] = true; v.Refusal != nil {
		e.verdicts[v.Change], e.pending = v.Refusal, nil
	} else if len(e.voters) == e.layout.Partitions {
		e.accept(e.pending)
	}
}

func (e *editor) accept(p *proposal) {
	seq, steps := max(e.nextSeq, p.Time*countsPerMilli*seqStride), int64(len(p.Change.Steps))
	e.revisions = append(e.revisions, revision{p.Change.Version, p.Time, p.Change.Effects(e.advertisers), p.span, seq, steps})
	e.add(p.Change)
	e.nextSeq, e.verdicts[p.ID], e.pending = seq+steps, nil, nil
}

func (e *editor) add(change *catalog.Change) {
	e.unapplied.Add(change)
	for _, advertiser := range change.Advertisers {
		e.advertisers[advertiser.ID] = advertiser
	}
}

// publish returns the edition at an offset, and the verdicts that are new in it.
func (e *editor) publish(offset int64) (*edition, map[string]*fault.Error) {
	if e.unapplied.Version != 0 {
		e.catalog, e.unapplied = e.catalog.With(&e.unapplied), catalog.Change{}
	}
	next, verdicts := e.edition, maps.Clone(e.verdicts)
	next.offset, next.superseded = offset, make(chan struct{})
	clear(e.verdicts)
	return &next, verdicts
}
