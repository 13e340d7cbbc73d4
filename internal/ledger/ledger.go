// Package ledger is the second stage. It sees everything that concerns a tree of accounts, in one
// order, and decides what is charged, refunded, paid in and paid out.
//
// No balance or budget is ever exceeded. Every movement is a journal entry whose postings sum to zero,
// and history is never edited: a refund is a new entry, and new facts that cancel the old.
// Like every stage it is deterministic: it reads no clock and does no I/O.
package ledger

import (
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/state"
)

// Step is the log record that the stage is working on.
type Step struct {
	Catalog *catalog.Catalog
	Seq     int64 // the first of the sequence numbers that the record's postings take
	Stride  int64 // how far apart they lie, if not 1. Partitions take turns with the numbers
	Time    int64 // of receipt
}

// SeqOf returns the step's sequence number with an index.
func (s Step) SeqOf(index int) int64 { return s.Seq + int64(index)*max(s.Stride, 1) }

// Tables are those that the stage keeps its state in.
var Tables = []state.Table{
	state.Accounts, state.Campaigns, state.AccountDays, state.CampaignDays, state.Clicks, state.EarlyRefunds,
	state.Answers, state.LaterClicks, state.UsualClicks, state.UnboundTokens, state.Commissions, state.ReversedCommissions,
	state.Groups, state.GroupDays, state.Activities, state.ActivityDays, state.Traces, state.Bookings, state.Notices, state.Noticed,
}

// Output is what a step makes, beside the facts it was given.
type Output struct {
	Corrections []event.Fact
	Withdrawn   []event.Fact // touches that have turned out not to be valid
	Postings    []Posting
	Levels      []Level // of the books that changed; good until the next step
}

// Stage keeps the books in its store.
type Stage struct {
	store            state.Store
	books            books
	scratch, encoded []byte
	wanted           []state.Key
	levels           [8]level // room for a charge's till

	step    Step
	output  Output
	takings []*daybook // those with charges that the journal does not have yet
}

// New returns a stage that keeps its books in store.
func New(store state.Store) *Stage { return &Stage{store: store} }

// Bill charges and refunds for the valid ones among facts, and completes them in place.
func (s *Stage) Bill(step Step, facts []event.Fact) Output {
	s.begin(step)
	for part := range slices.Chunk(facts, lookahead) {
		s.wanted = s.wanted[:0]
		for i := range part {
			if f := &part[i]; Concerns(f) && f.Type == event.Click {
				s.wanted = append(s.wanted, s.clicksKey(f.Text[event.Advertiser], f.Text[event.ID]))
			}
		}
		s.store.Prefetch(s.wanted)
		clicks := s.wanted
		for i := range part {
			f := &part[i]
			if !Concerns(f) {
				continue
			}
			var clicksKey state.Key
			if f.Type == event.Click {
				clicksKey, clicks = clicks[0], clicks[1:]
			}
			switch {
			case f.Revision != nil:
				s.revise(f)
			case f.Unbound && s.repeatsToken(f):
				s.overrule(f, event.RepeatedID)
			case f.Type == event.Click:
				s.billClick(f, clicksKey)
			case f.Type == event.Refund:
				s.refundEvent(f)
			case f.Type == event.Commission:
				s.billCommission(f)
			default:
				s.charge(f)
			}
		}
	}
	return s.end()
}

// lookahead is how many events' keys are fetched together.
const lookahead = 64

// Concerns reports whether the ledger has anything to do with a fact that the visitor stage has judged.
func Concerns(f *event.Fact) bool {
	if f.Revision != nil {
		return !f.Void && f.Text[event.Campaign] != "" && (f.Type == event.Click || f.Type == event.Impression)
	}
	return f.Status.Valid() && f.Text[event.Campaign] != "" &&
		(f.Type == event.Click || f.Type == event.Refund || f.Type == event.Commission ||
			f.Type == event.Impression && (f.Pricing == event.CPM || f.Pricing == event.NoPricing || f.Unbound))
}

// Adopt pays in the opening balances of the advertisers that a change creates.
// The step's catalog is one after the change.
func (s *Stage) Adopt(step Step, effects catalog.Effects) Output {
	s.begin(step)
	for _, advertiser := range effects.Created {
		if funds := wallet(advertiser.OpeningBalance); funds.total() > 0 {
			s.payIn(entry{kind: Opening, author: effects.Author}, s.accountBook(advertiser.ID), funds)
		}
	}
	for _, forgotten := range effects.Forgotten { // that day's tokens are stale, so none gets this far
		s.store.Discard(state.Range{Table: state.UnboundTokens, Period: uint32(forgotten.Day)})
	}
	return s.end()
}

// Object returns why a change must not be made, if money has moved under what it locks.
func (s *Stage) Object(cat *catalog.Catalog, change *catalog.Change) *fault.Error {
	for _, lock := range change.Locks {
		if s.Read(cat, 0, QueryFor(lock)).Holds(lock) {
			return fault.New(fault.InvalidSetup, "%s", lock.Refusal)
		}
	}
	return nil
}

func (s *Stage) begin(step Step) {
	s.books.trim(step.Catalog)
	s.step, s.output = step, Output{Levels: s.output.Levels[:0]}
}

func (s *Stage) end() Output {
	s.postTakings()
	s.saveBooks()
	return s.output
}

// Shard returns the shard that keeps an advertiser's books: that of the top of its tree.
func Shard(cat *catalog.Catalog, advertiser string) state.Shard {
	return state.ShardOf(cat.Root(advertiser))
}
