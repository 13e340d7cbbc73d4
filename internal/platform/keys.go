package platform

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
)

// Caller is who asks for an operation. The way in checks the role; operations limit an advertiser to its own tree.
type Caller struct {
	Name       string // recorded with what it changes
	Role       catalog.Role
	Advertiser string
}

// sees reports whether the caller may read an advertiser's data.
func (c Caller) sees(cat *catalog.Catalog, advertiser string) bool {
	return c.Role != catalog.RoleAdvertiser || cat.Within(advertiser, c.Advertiser)
}

// visible returns the ids of the advertisers that the caller may read.
func (c Caller) visible(cat *catalog.Catalog) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(cat.Advertisers)), func(id string) bool { return !c.sees(cat, id) })
}

// advertiser finds an advertiser. To a caller who may not see it, it looks like one that does not exist.
func (c Caller) advertiser(cat *catalog.Catalog, id string) (*catalog.Advertiser, error) {
	if !c.sees(cat, id) {
		return nil, fault.New(fault.NotFound, "unknown advertiser %s", fault.Quote(id))
	}
	return find("advertiser", id, cat.Advertisers)
}

// Authenticate returns the holder of the key with a digest.
func (p *Platform) Authenticate(digest string) (Caller, bool) {
	key := p.runtime.Catalog().Keys[digest]
	if key == nil || key.Revoked {
		return Caller{}, false
	}
	return Caller{Name: "key " + key.ID, Role: key.Role, Advertiser: key.Advertiser}, true
}

// CreateKey makes a key. Only its digest is stored.
func (p *Platform) CreateKey(ctx context.Context, caller Caller, request client.KeyRequest) (*client.Key, error) {
	key := &catalog.Key{ID: newID(), Role: catalog.Role(request.Role), Advertiser: request.Advertiser, Name: request.Name, Created: p.now().UnixMilli()}
	secret := "pm_" + key.ID + "_" + rand.Text()
	key.Digest = catalog.Digest(secret)
	err := p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (_ *catalog.Change, err error) {
		if (key.Role == catalog.RoleAdvertiser) != (key.Advertiser != "") {
			err = fault.New(fault.InvalidRequest, "a key with the advertiser role, and no other, names its advertiser")
		} else if key.Advertiser != "" {
			_, err = find("advertiser", key.Advertiser, cat.Advertisers)
		}
		return &catalog.Change{Keys: []*catalog.Key{key}}, err
	})
	shown := showKey(key)
	shown.Secret = secret
	return &shown, err
}

// RevokeKey stops a key from working.
func (p *Platform) RevokeKey(ctx context.Context, caller Caller, id string) (*client.Key, error) {
	var revoked catalog.Key
	err := p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		key := keysByID(cat)[id]
		if key == nil { // the id is not repeated: it may be a secret, given by mistake
			return nil, fault.New(fault.NotFound, "no key has that id")
		}
		revoked = *key
		revoked.Revoked = true
		return &catalog.Change{Keys: []*catalog.Key{&revoked}}, nil
	})
	return new(showKey(&revoked)), err
}

// Keys lists the keys by id.
func (p *Platform) Keys(paging Paging) (*client.Page[client.Key], error) {
	keys, page := keysByID(p.runtime.Catalog()), newPager[client.Key](paging)
	ids, err := idsOnPage(slices.Collect(maps.Keys(keys)), paging)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = page.add(showKey(keys[ids[i]]), ids[i])
	}
	return &page.Page, err
}

func keysByID(cat *catalog.Catalog) map[string]*catalog.Key {
	keys := map[string]*catalog.Key{}
	for _, key := range cat.Keys {
		keys[key.ID] = key
	}
	return keys
}

func showKey(key *catalog.Key) client.Key {
	request := client.KeyRequest{Role: string(key.Role), Advertiser: key.Advertiser, Name: key.Name}
	return client.Key{ID: key.ID, KeyRequest: request, Created: instant(key.Created), Revoked: key.Revoked}
}
