package platform

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/setup"
	"github.com/permille/permille/internal/source"
)

const maxAddressLists = 100

func showList(l *catalog.AddressList) client.AddressList {
	return client.AddressList{ID: l.ID, Action: l.Action, Networks: len(l.Networks)}
}

// LoadAddresses makes or replaces a list. With no action, it keeps the one that it had, or blocks.
func (p *Platform) LoadAddresses(ctx context.Context, caller Caller, id, action string, upload setup.Upload) (*client.AddressList, error) {
	if err := setup.CheckID(id); err != nil {
		return nil, fault.New(fault.InvalidRequest, "the list's id %v", err)
	} else if !slices.Contains([]string{"", catalog.ListBlocks, catalog.ListAllows, catalog.ListShadows}, action) {
		return nil, fault.New(fault.InvalidRequest, "the action %s is not block, allow or shadow", fault.Quote(action))
	}
	networks, err := source.ReadNetworks(upload.Name, upload.File)
	if err != nil {
		return nil, fault.New(codeOfUnreadable(err), "%s: %v", upload.Name, err)
	}
	list := &catalog.AddressList{ID: id, Networks: catalog.NewNetworkSet(networks)}
	err = p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		old := cat.AddressLists[id]
		if old == nil && len(cat.AddressLists) >= maxAddressLists {
			return nil, fault.New(fault.TooLarge, "there can be %d lists", maxAddressLists)
		}
		list.Action = cmp.Or(action, cmp.Or(old, &catalog.AddressList{Action: catalog.ListBlocks}).Action)
		step := catalog.Step{Action: "load", Kind: "address-list", ID: id, Details: []string{fmt.Sprintf("%s %d networks", list.Action, len(list.Networks))}}
		return &catalog.Change{AddressLists: []*catalog.AddressList{list}, Steps: []catalog.Step{step}}, nil
	})
	return new(showList(list)), err
}

// AddressLists lists them.
func (p *Platform) AddressLists(paging Paging) (*client.Page[client.AddressList], error) {
	return pageOf(p.runtime.Catalog().AddressLists, paging, func(*catalog.AddressList) bool { return true }, showList)
}

// RemoveAddresses removes a list.
func (p *Platform) RemoveAddresses(ctx context.Context, caller Caller, id string) (removed *client.AddressList, err error) {
	err = p.amend(ctx, caller.Name, func(cat *catalog.Catalog) (*catalog.Change, error) {
		list, err := find("list", id, cat.AddressLists)
		if err != nil {
			return nil, err
		}
		removed = new(showList(list))
		return &catalog.Change{AddressLists: []*catalog.AddressList{{ID: id, Deleted: true}}, Steps: []catalog.Step{{Action: "remove", Kind: "address-list", ID: id}}}, nil
	})
	return removed, err
}
