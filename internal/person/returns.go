package person

import (
	"cmp"
	"slices"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/money"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// A return may name no visitor, so the lines and returns of an order's id meet in that id's shard.

// file adds a line or a return to its order's, and tells the visitor of each line whose returns are now different.
func (s *Stage) file(order string, added entry) {
	key := state.NewKey(state.Orders, state.ShardOf(order), order)
	stored := s.store.Get(key)
	if limit := maxHistoryBytes; len(stored) > limit || added.origin.Public && len(stored) > limit/2 {
		return
	}
	const hasReturn = 1 // in the first byte
	filed := append([]byte{0}, stored[min(len(stored), 1):]...)
	if added.Type == event.Return || len(stored) > 0 && stored[0] == hasReturn {
		filed[0] = hasReturn
	}
	filed = wire.AppendString(wire.AppendBytes(filed, appendEntry(nil, &added)), added.visitor)
	if s.store.Put(key, filed); filed[0] != hasReturn {
		return
	}
	var entries []entry
	for r := wire.NewReader(filed[1:]); len(r.Rest()) > 0; {
		entries = append(entries, readEntry(r.Bytes(), r.Text()))
	}
	before := slices.Clone(entries)
	applyReturns(before[:len(before)-1])
	applyReturns(entries)
	for i := range entries {
		if line := &entries[i]; line.returned != before[i].returned || line.undone != before[i].undone {
			s.sendEntry(returnedNote, line.visitor, "", *line)
		}
	}
}

// applyReturns works out how much of each line has come back.
func applyReturns(entries []entry) {
	var lines, returns []*entry
	for i := range entries {
		if entries[i].Type == event.Return {
			returns = append(returns, &entries[i])
		} else {
			lines = append(lines, &entries[i])
		}
	}
	slices.SortFunc(lines, compare)
	slices.SortFunc(returns, compare)
	for _, r := range returns {
		// A browser's report of the order is no further line of it.
		for _, public := range []bool{false, true} {
			value, quantity := r.Value, r.Quantity
			for _, line := range linesOf(r, lines, public) {
				part := line.Value - line.returned
				if bought := max(line.Quantity, 1); r.Value > 0 {
					part = min(part, value)
				} else if r.Quantity > 0 {
					taken := min(quantity, bought)
					// Rounded up, so that all the pieces make the whole.
					part, quantity = min(part, line.Value-line.Value.Share(money.Micros(bought-taken), money.Micros(bought))), quantity-taken
				}
				value, line.returned = value-part, line.returned+part
				line.undone = line.undone || line.returned == line.Value && (line.Value > 0 || r.Value == 0)
			}
		}
	}
}

// linesOf returns the lines that a return is about. If they could be those of several visitors, it is about none.
func linesOf(r *entry, lines []*entry, public bool) []*entry {
	agrees := func(line *entry, field event.Field) bool {
		return cmp.Or(r.Text[field], line.Text[field]) == line.Text[field]
	}
	lines = slices.DeleteFunc(slices.Clone(lines), func(line *entry) bool {
		return line.origin.Public != public || !agrees(line, event.Item) || !agrees(line, event.OrderLine) ||
			line.Text[event.Advertiser] != "" && !agrees(line, event.Advertiser)
	})
	for _, visitor := range []string{r.visitor, ""} {
		own := slices.DeleteFunc(slices.Clone(lines), func(line *entry) bool { return line.visitor != cmp.Or(visitor, lines[0].visitor) })
		if visitor != "" && len(own) > 0 || len(own) == len(lines) {
			return own
		}
	}
	return nil
}

// takeBack notes in a visitor's history how much of a line has come back.
func (s *Stage) takeBack(visitor string, line entry) {
	key, h := s.load(visitor)
	for i := range h.entries {
		if e := &h.entries[i]; sameLine(&line, e) && e.origin.Public == line.origin.Public {
			e.returned, e.undone = line.returned, line.undone
			s.settleOrder(h, e, s.wholePerson(h))
			s.save(key, h)
			return
		}
	}
	if !line.origin.Public { // the history has dropped it, but its credit and commission still stand
		s.settleOrder(h, &line, s.wholePerson(h))
	}
}
