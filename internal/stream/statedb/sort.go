package statedb

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/permille/permille/internal/hugepage"
)

// place is where an entry lies, after the first 8 bytes of its key.
type place struct {
	prefix      uint64
	run, offset uint32
}

// sorted yields the live entries of some runs in key order.
func sorted(runs [][]byte) iter.Seq[entry] {
	size := 0
	for _, run := range runs {
		size += len(run)
	}
	places := hugepage.Make[place](0, size/(valueOffset+1))
	for i, run := range runs {
		for offset := 0; offset < len(run); offset += entry(run[offset:]).size() {
			if e := entry(run[offset:]); !e.superseded() && e.length()&clean == 0 {
				places = append(places, place{binary.BigEndian.Uint64(e.key()[:]), uint32(i), uint32(offset)})
			}
		}
	}
	places = sortByPrefix(places)
	var entries []entry
	return func(yield func(entry) bool) {
		for len(places) > 0 {
			// Entries lie anywhere in memory. Sizing a few hundred in one loop overlaps their cache misses.
			count := min(len(places), 256)
			for count < len(places) && places[count].prefix == places[count-1].prefix {
				count++
			}
			entries = entries[:0]
			for _, p := range places[:count] {
				e := entry(runs[p.run][p.offset:])
				entries = append(entries, e[:e.size()])
			}
			for start, end := 0, 1; end <= count; end++ {
				if end == count || places[end].prefix != places[start].prefix {
					if end-start > 1 {
						slices.SortFunc(entries[start:end], func(a, b entry) int { return bytes.Compare(a.key()[:], b.key()[:]) })
					}
					start = end
				}
			}
			for _, e := range entries {
				if !yield(e) {
					return
				}
			}
			places = places[count:]
		}
	}
}

// sortByPrefix is a radix sort that skips the bytes in which all prefixes agree.
func sortByPrefix(places []place) []place {
	var counts [8][256]int
	for _, p := range places {
		for digit := range counts {
			counts[digit][byte(p.prefix>>(8*digit))]++
		}
	}
	spare := hugepage.Make[place](len(places), len(places))
	for digit := range counts {
		next := &counts[digit]
		if slices.Max(next[:]) == len(places) {
			continue
		}
		start := 0
		for value, count := range next {
			next[value], start = start, start+count
		}
		for _, p := range places {
			value := byte(p.prefix >> (8 * digit))
			spare[next[value]] = p
			next[value]++
		}
		places, spare = spare, places
	}
	return places
}
