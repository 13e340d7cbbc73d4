package platform

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/fault"
)

// Paging asks for a page of a list. A cursor holds the sort key of the last item of the page before,
// so no item is skipped or repeated when the list grows meanwhile.
type Paging struct {
	Cursor string
	Limit  int
}

// after returns the key in the cursor, or the zero key on the first page.
func after[Key any](paging Paging) (key Key, err error) {
	if paging.Cursor == "" {
		return key, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(paging.Cursor)
	if err != nil || json.Unmarshal(data, &key) != nil {
		return key, fault.New(fault.InvalidRequest, "the cursor is not one that this list gave")
	}
	return key, nil
}

// pager collects a page from up to one item more than its limit.
type pager[Item any] struct {
	client.Page[Item]
	limit   int
	lastKey any
}

func newPager[Item any](paging Paging) *pager[Item] {
	return &pager[Item]{Page: client.Page[Item]{Items: []Item{}}, limit: paging.Limit}
}

// add takes an item, unless the page is full; then it notes that there are more.
func (p *pager[Item]) add(item Item, key any) error {
	if len(p.Items) < p.limit {
		p.Items, p.lastKey = append(p.Items, item), key
		return nil
	}
	data, err := json.Marshal(p.lastKey)
	p.Next = base64.RawURLEncoding.EncodeToString(data)
	return err
}

// idsOnPage sorts ids, and returns those after the cursor, up to one more than the limit.
func idsOnPage(ids []string, paging Paging) ([]string, error) {
	last, err := after[string](paging)
	ids = slices.DeleteFunc(ids, func(id string) bool { return id <= last })
	slices.Sort(ids)
	return ids[:min(len(ids), paging.Limit+1)], err
}

// pageOf returns a page of the objects that pass a test, by id. There may be a million, so it sorts only
// those that could still be on the page.
func pageOf[Object, Item any](objects map[string]*Object, paging Paging, wanted func(*Object) bool, show func(*Object) Item) (*client.Page[Item], error) {
	last, err := after[string](paging)
	var ids []string
	var beyond string // no id from this one on is on the page
	for id, object := range objects {
		if id > last && (beyond == "" || id < beyond) && wanted(object) {
			if ids = append(ids, id); len(ids) > 2*paging.Limit+2 {
				slices.Sort(ids)
				ids, beyond = ids[:paging.Limit+1], ids[paging.Limit+1]
			}
		}
	}
	slices.Sort(ids)
	page := newPager[Item](paging)
	for i := 0; i < min(len(ids), paging.Limit+1) && err == nil; i++ {
		err = page.add(show(objects[ids[i]]), ids[i])
	}
	return &page.Page, err
}
