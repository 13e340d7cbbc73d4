package person

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/state"
	"github.com/permille/permille/internal/wire"
)

// All links are kept in one shard, which decides who is one person and tells each visitor its mates.
const identityOwner = ""

// link is the latest word on two visitors. Of a link and an unlink at the same time, the unlink holds.
type link struct {
	other  string
	time   int64
	joined bool
}

// maxLinks bounds what is remembered of a visitor, undone links included.
const maxLinks = 1000

func (s *Stage) sendLink(a, b string, time int64, joined bool) {
	s.Notes = append(s.Notes, Note{kind: linkNote, to: identityOwner, from: a, time: time, body: wire.AppendString(wire.AppendBool(nil, joined), b)})
}

// announceHashes tells a device's MD5 and SHA-256 forms what they stand for. Each links itself once it has done anything.
func (s *Stage) announceHashes(h *history) {
	for _, hash := range Hashes(h.visitor) {
		s.Notes = append(s.Notes, Note{kind: plainNote, to: hash, from: h.visitor})
	}
	h.hashed = true
}

// Hashes returns the other forms of a device's id.
func Hashes(device string) [2]string {
	short, long := md5.Sum([]byte(device)), sha256.Sum256([]byte(device))
	return [2]string{hex.EncodeToString(short[:]), hex.EncodeToString(long[:])}
}

// Linkable reports whether a link or an unlink names two visitors that can be one person.
func Linkable(e *event.Event) bool {
	visitor, other := e.Visitor(), e.Text[event.To]
	return usable(visitor) && usable(other) && !event.Placeholder(other) && other != visitor
}

func linksKey(visitor string) state.Key {
	return state.NewKey(state.Links, state.ShardOf(identityOwner), visitor)
}

func (s *Stage) linksOf(visitor string) (links []link) {
	for r := wire.NewReader(s.store.Get(linksKey(visitor))); len(r.Rest()) > 0; {
		links = append(links, link{r.Text(), r.Int(), r.Bool()})
	}
	return links
}

func (s *Stage) putLink(visitor string, next link) {
	s.scratch = s.scratch[:0]
	for _, l := range append(slices.DeleteFunc(s.linksOf(visitor), func(l link) bool { return l.other == next.other }), next) {
		s.scratch = wire.AppendBool(wire.AppendInt(wire.AppendString(s.scratch, l.other), l.time), l.joined)
	}
	s.store.Put(linksKey(visitor), s.scratch)
}

// Members returns the visitors of a visitor's person, sorted. Only the shard of identity knows them.
func (s *Stage) Members(visitor string) []string {
	found := []string{visitor}
	for i := 0; i < len(found); i++ {
		for _, l := range s.linksOf(found[i]) {
			if l.joined && !slices.Contains(found, l.other) {
				found = append(found, l.other)
			}
		}
	}
	slices.Sort(found)
	return found
}

// relink makes or undoes a link. One that would make a person too large joins nobody.
func (s *Stage) relink(visitor string, next link) {
	links := s.linksOf(visitor)
	if at := slices.IndexFunc(links, func(l link) bool { return l.other == next.other }); at >= 0 {
		if old := links[at]; old.time > next.time || old.time == next.time && next.joined {
			return
		}
	} else if max(len(links), len(s.linksOf(next.other))) >= maxLinks {
		return
	}
	one, another := s.Members(visitor), s.Members(next.other)
	together := slices.Equal(one, another)
	if next.joined && !together && len(one)+len(another) > s.cat.Settings.Rules.VisitorsPerPerson {
		return
	}
	s.putLink(visitor, next)
	s.putLink(next.other, link{visitor, next.time, next.joined})
	if one = s.Members(visitor); slices.Contains(one, next.other) == together {
		return
	} else if together {
		s.introduce(s.Members(next.other), next.time)
	}
	s.introduce(one, next.time)
}

func (s *Stage) introduce(members []string, time int64) {
	body := appendTexts(nil, members)
	for _, member := range members {
		s.Notes = append(s.Notes, Note{kind: membersNote, to: member, time: time, body: body})
	}
}

// join gives a visitor its person's members.
func (s *Stage) join(visitor string, members []string, time int64) {
	key, h := s.load(visitor)
	old := h.mates
	h.mates = slices.DeleteFunc(members, func(member string) bool { return member == visitor })
	if len(old) > 0 {
		s.Derived = append(s.Derived, membership(visitor, old, time).Cancel())
	}
	if len(h.mates) > 0 {
		s.Derived = append(s.Derived, membership(visitor, h.mates, time))
	}
	s.settle(h, 0)
	s.save(key, h)
	s.share(h, slices.DeleteFunc(slices.Clone(h.mates), func(mate string) bool { return slices.Contains(old, mate) }), 0)
}

// membership names the person by its least visitor, as To. Its Ref is the next member, round a ring of them all.
func membership(visitor string, mates []string, time int64) event.Fact {
	f := event.Fact{Event: event.Event{Type: event.Person, Time: time, StatedTime: time, Quantity: 1, VisitorField: event.User, Origin: &event.Origin{Received: time}}}
	next, _ := slices.BinarySearch(mates, visitor)
	f.Text[event.User], f.Text[event.To], f.Text[event.Ref] = visitor, min(visitor, mates[0]), mates[next%len(mates)]
	return f
}
