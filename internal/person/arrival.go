package person

import (
	"slices"

	"github.com/permille/permille/internal/event"
)

// maxApps bounds the apps in which one visitor can be new. So many arrivals always fit in a history.
const maxApps = 32

// beforeAll is the time of a seed.
const beforeAll = -1

// covers reports whether an arrival is one in an app. A seed that names no app is one in all.
func (e *entry) covers(app string) bool {
	return e.kind == arrival && (e.Text[event.App] == app || e.Type == event.Seed && e.Text[event.App] == "")
}

// arrivedBefore reports whether some encoded entries show an earlier activity in an event's app.
func arrivedBefore(entries []byte, f *event.Fact) bool {
	for len(entries) > 0 {
		var first []byte
		if first, entries = cutEntry(entries); kind(first[0]) == arrival {
			if e := readEntry(first, ""); e.Time < f.Time && f.Type != event.Seed && e.covers(f.Text[event.App]) {
				return true
			}
		}
	}
	return false
}

// arrive keeps an activity if it is the visitor's earliest in its app.
func (s *Stage) arrive(h *history, e entry) {
	at := slices.IndexFunc(h.entries, func(other entry) bool { return other.kind == arrival && other.Text[event.App] == e.Text[event.App] })
	if at < 0 && h.count(arrival) < maxApps {
		h.entries = append(h.entries, e)
	} else if at >= 0 && compare(&e, &h.entries[at]) < 0 {
		s.state(&h.entries[at], false, "")
		h.entries[at] = e
	}
}

// settleArrival counts an arrival as a new user if it is the earliest of the whole person.
func (s *Stage) settleArrival(e *entry, p person) {
	earliest := p.entries[slices.IndexFunc(p.entries, func(other *entry) bool { return other.covers(e.Text[event.App]) })]
	channel := e.Text[event.Channel]
	for _, click := range slices.Backward(p.entries) {
		if channel != "" {
			break
		} else if s.brought(click, e) {
			channel = click.Text[event.Channel]
		}
	}
	if channel == "" && slices.ContainsFunc(p.histories, func(h *history) bool { return h.dropped[adClick]+h.dropped[channelClick] > 0 }) { // its click may have been dropped since
		channel = e.channel
	}
	s.state(e, earliest == e && e.Type != event.Seed, channel)
}

// brought reports whether an entry is a click that could have led to an arrival.
func (s *Stage) brought(click, arrived *entry) bool {
	if click.kind != adClick && click.kind != channelClick || click.Time > arrived.Time {
		return false
	}
	return arrived.Time-click.Time <= int64(s.cat.Settings.Rules.InstallWindow) &&
		(click.Text[event.App] == "" || click.Text[event.App] == arrived.Text[event.App])
}

// state says whether an arrival is a new user, and of which channel, unless that is what was said.
func (s *Stage) state(e *entry, isNew bool, channel string) {
	if isNew == e.stated && (!isNew || channel == e.channel) {
		return
	}
	f := e.derive(event.NewUser, e)
	if f.Quantity, f.Text[event.Channel] = 1, e.channel; e.stated {
		s.Derived = append(s.Derived, f.Cancel())
	}
	if f.Text[event.Channel] = channel; isNew {
		s.Derived = append(s.Derived, f)
	}
	e.stated, e.channel = isNew, channel
}
