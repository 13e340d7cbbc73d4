// Package topsort checks the requests of Topsort's API, version 2, and turns them into auctions and events.
package topsort

import (
	"fmt"
	"slices"
	"strings"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/fault"
)

// The protocol's error codes, beside those that stand for ours.
const (
	BadRequest    fault.Code = "bad_request"
	EmptyRequest  fault.Code = "empty_request"
	InvalidJSON   fault.Code = "invalid_json"
	UnknownToken  fault.Code = "resolved_bid_id_not_found"
	noAuctions    fault.Code = "missing_auctions"
	manyAuctions  fault.Code = "too_many_auctions"
	noType        fault.Code = "missing_promotion_type"
	badType       fault.Code = "invalid_promotion_type"
	noSlots       fault.Code = "missing_slots"
	fewSlots      fault.Code = "too_few_slots"
	noSlotID      fault.Code = "missing_slot_id"
	noContext     fault.Code = "missing_context"
	noProducts    fault.Code = "no_products"
	outsideDemand fault.Code = "unauthorized_external_demand"
	noItems       fault.Code = "no_purchase_items"
	noProductID   fault.Code = "missing_product_id"
	badQuantity   fault.Code = "purchase_item_quantity_less_or_equal_than_zero"
)

// maxNameBytes bounds ids and other names, since tokens and state hold them.
const maxNameBytes = 512

// checker keeps the first fault of a request.
type checker struct {
	list  string // with index, where it is looking
	index int
	err   *fault.Error
}

func (c *checker) refuse(code fault.Code, format string, args ...any) {
	if c.err == nil {
		if c.err = fault.New(code, format, args...); c.list != "" {
			c.err.Message = fmt.Sprintf("%s[%d]: %s", c.list, c.index, c.err.Message)
		}
	}
}

func (c *checker) result() error {
	if c.err == nil {
		return nil
	}
	return c.err
}

func (c *checker) optional(name, value string) string {
	if len(value) > maxNameBytes {
		c.refuse(BadRequest, "%s is longer than %d bytes", name, maxNameBytes)
	}
	return value
}

func (c *checker) required(name, value string) string {
	if strings.TrimSpace(value) == "" {
		c.refuse(BadRequest, "%s is missing or empty", name)
	}
	return c.optional(name, value)
}

// oneOf checks a value, if there is one.
func (c *checker) oneOf(name, value string, choices ...string) string {
	if value != "" && !slices.Contains(choices, value) {
		c.refuse(BadRequest, "%s is %s; it must be one of %s", name, fault.Quote(value), strings.Join(choices, ", "))
	}
	return value
}

// pageType checks a page, if there is one.
func (c *checker) pageType(page *client.ShopPage) string {
	if page == nil {
		return ""
	} else if page.PageID == "" {
		c.refuse(BadRequest, "page.pageId is missing or empty")
	}
	return c.oneOf("page.type", c.required("page.type", page.Type), "home", "category", "PDP", "search", "cart", "other")
}
