package platform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/source"
	"github.com/permille/permille/internal/warehouse"
)

// gap is the events that some files have and the warehouse lacks. It counts repeats, so that filling it gives
// the figures of a run in which each line was taken once.
type gap struct {
	*Platform
	layout *catalog.Source
	inbox  fs.FS
	files  []file
	origin event.Origin

	held, heldRejects string // the conditions on the stored events and rejects that the files may have
	args              []any
	within            *span // if set, only events with a stated time in it are wanted

	accepted, rejected int64
	unreadable         error // what ended a file early
}

// heldAtOnce bounds the stored events that are in memory. With more, the files are read several times, for some visitors each.
const heldAtOnce = 2_000_000

func (g *gap) fill(ctx context.Context) error {
	view, err := g.view(ctx)
	if err != nil {
		return err
	}
	defer view.Close()
	from := "FROM facts WHERE correction = 0 AND sign = 1 AND " + g.held
	var count int64
	if err := warehouse.Row(ctx, view, "SELECT CAST(count(*) AS BIGINT) "+from, g.args, &count); err != nil {
		return err
	}
	for part, parts := int64(0), count/heldAtOnce+1; part < parts; part++ {
		var kind, id, visitor, text string
		var number int64
		held := tally{}
		err := view.Each(ctx, fmt.Sprintf("SELECT type, id, %s, time + time_error %s AND abs(visitor_key %% %d) = %d", warehouse.Visitor, from, parts, part),
			g.args, []any{&kind, &id, &visitor, &number}, func() error { held[identity(number, kind, id, visitor)]++; return nil })
		if err == nil {
			err = view.Each(ctx, "SELECT text FROM rejects WHERE source = ? AND "+g.heldRejects, append([]any{g.layout.ID}, g.args...), []any{&text}, func() error { held[identity(0, text)]++; return nil })
		}
		if err != nil {
			return err
		}
		err = g.read(ctx, func(batch *event.Batch) {
			batch.Facts = slices.DeleteFunc(batch.Facts, func(f event.Fact) bool {
				if rest := warehouse.VisitorKey(f.Visitor()) % parts; max(rest, -rest) != part || g.within != nil && (f.StatedTime < g.within.from || f.StatedTime >= g.within.to) {
					return true
				}
				return held.take(identity(f.StatedTime, f.Type.String(), f.Text[event.ID], f.Visitor()))
			})
			batch.Rejects = slices.DeleteFunc(batch.Rejects, func(r event.Reject) bool {
				return part > 0 || held.take(identity(0, r.Text))
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// read takes what sift leaves of each batch of the files.
func (g *gap) read(ctx context.Context, sift func(*event.Batch)) error {
	g.unreadable = nil
	for _, f := range g.files {
		in := intake{Platform: g.Platform, origin: g.origin, sift: sift}
		in.origin.File = strings.ToValidUTF8(f.name, "\uFFFD")
		err := readFile(g.inbox, f, func(content io.Reader) error {
			reader, err := source.ReadFile(f.name, content, g.layout, g.runtime.Catalog().Settings.Timezone)
			if in.readErr = err; err != nil {
				return nil //nolint:nilerr // the other files go on
			}
			return in.run(ctx, reader)
		})
		if g.accepted, g.rejected = g.accepted+in.Accepted, g.rejected+in.rejected; err != nil {
			return err
		} else if in.readErr != nil {
			g.unreadable = errors.Join(g.unreadable, fmt.Errorf("%s: %w", in.origin.File, in.readErr))
		}
	}
	return nil
}

// tally counts what is stored, by its identity.
type tally map[xxh3.Uint128]int32

func identity(number int64, texts ...string) xxh3.Uint128 {
	return xxh3.HashString128Seed(strings.Join(texts, "\xff"), uint64(number))
}

func (t tally) take(key xxh3.Uint128) bool {
	if t[key] == 0 {
		return false
	}
	t[key]--
	return true
}
