package statedb

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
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
	places := make([]place, 0, size/(valueOffset+1))
	for i, run := range runs {
		for offset := 0; offset < len(run); offset += entry(run[offset:]).size() {
			if e := entry(run[offset:]); !e.superseded() {
				places = append(places, place{binary.BigEndian.Uint64(e.key()[:]), uint32(i), uint32(offset)})
			}
		}
	}
	places = sortByPrefix(places)
	at := func(p place) entry { return runs[p.run][p.offset:] }
	return func(yield func(entry) bool) {
		for len(places) > 0 {
			tied := 1
			for tied < len(places) && places[tied].prefix == places[0].prefix {
				tied++
			}
			if tied > 1 {
				slices.SortFunc(places[:tied], func(a, b place) int { return bytes.Compare(at(a).key()[:], at(b).key()[:]) })
			}
			for _, p := range places[:tied] {
				if !yield(at(p)) {
					return
				}
			}
			places = places[tied:]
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
	spare := make([]place, len(places))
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
