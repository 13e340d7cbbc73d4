package setup

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/source"
)

// The limits of a sheet of campaigns.
const (
	MaxSheetBytes = 128 << 20
	maxSheetRows  = 1_000_000
)

var sheetColumns = []source.SheetColumn{
	{Name: "campaign", Kind: source.IDCell}, {Name: "advertiser", Kind: source.IDCell}, {Name: "group", Kind: source.IDCell},
	{Name: "item", Kind: source.IDCell}, {Name: "creative", Kind: source.IDCell}, {Name: "keyword", Kind: source.TextCell},
	{Name: "negative", Kind: source.TextCell}, {Name: "category", Kind: source.IDCell}, {Name: "match", Kind: source.PlainCell},
	{Name: "premium", Kind: source.AmountCell}, {Name: "bid", Kind: source.AmountCell}, {Name: "status", Kind: source.PlainCell},
	{Name: "remove", Kind: source.FlagCell}, {Name: "name", Kind: source.TextCell}, {Name: "pricing", Kind: source.PlainCell},
	{Name: "commission", Kind: source.PercentCell},
	{Name: "daily_budget", Kind: source.AmountCell}, {Name: "monthly_budget", Kind: source.AmountCell},
	{Name: "total_budget", Kind: source.AmountCell}, {Name: "pacing", Kind: source.PlainCell},
	{Name: "start", Kind: source.DateCell}, {Name: "end", Kind: source.DateCell}, {Name: "hours", Kind: source.ListCell},
	{Name: "platforms", Kind: source.ListCell}, {Name: "geos", Kind: source.ListCell}, {Name: "placements", Kind: source.ListCell},
	{Name: "audiences", Kind: source.ListCell}, {Name: "excluded_audiences", Kind: source.ListCell},
}

// rowKind is what a row is about. The cells that it fills say which.
type rowKind struct {
	name    string
	columns []string // those that it may fill, beside campaign and advertiser
}

var (
	campaignRow = &rowKind{"a campaign", strings.Fields("bid status name pricing commission daily_budget monthly_budget total_budget pacing start end hours platforms geos placements audiences excluded_audiences")}
	groupRow    = &rowKind{"a group", strings.Fields("group bid status daily_budget monthly_budget total_budget remove")}
	adRow       = &rowKind{"an ad", strings.Fields("group item creative bid status remove")}
	keywordRow  = &rowKind{"a keyword", strings.Fields("group item creative keyword match premium remove")}
	categoryRow = &rowKind{"a category", strings.Fields("group item creative category premium remove")}
	negativeRow = &rowKind{"a negative", strings.Fields("group negative match remove")}
)

func kindOf(row source.Row) *rowKind {
	switch {
	case row.Text("keyword") != "":
		return keywordRow
	case row.Text("category") != "":
		return categoryRow
	case row.Text("negative") != "":
		return negativeRow
	case row.Text("item") != "" || row.Text("creative") != "":
		return adRow
	case row.Text("group") != "":
		return groupRow
	}
	return campaignRow
}

// Sheet is an uploaded table with a row for each campaign, group, ad, keyword, category or negative that it changes.
type Sheet struct {
	read      decoder
	campaigns []string
	rows      map[string][]source.Row // by campaign, with no blank cells
}

// ReadSheet reads a sheet. That can be slow, and needs no catalog.
func ReadSheet(upload Upload) (*Sheet, error) {
	s := &Sheet{read: decoder{where: upload.where}, rows: map[string][]source.Row{}}
	layout := source.SheetLayout{Columns: sheetColumns, Strict: true, MaxBytes: MaxSheetBytes, MaxRows: maxSheetRows}
	return s, upload.read(&s.read, layout, func(row source.Row) {
		row.Cells = slices.Clone(slices.DeleteFunc(row.Cells, func(cell source.Cell) bool { return cell.Text == "" }))
		id, kind := row.Text("campaign"), kindOf(row)
		for _, cell := range row.Cells {
			if cell.Column != "campaign" && cell.Column != "advertiser" && !slices.Contains(kind.columns, cell.Column) {
				s.read.problem(row.Number, "%s: the row of %s has no use for it; it takes %s", cell.Column, kind.name, strings.Join(kind.columns, ", "))
				return
			}
		}
		if s.rows[id] == nil {
			s.campaigns = append(s.campaigns, id)
		}
		s.rows[id] = append(s.rows[id], row)
	})
}

// Plan says what the sheet would do. A blank cell, and whatever has no row, stays as it is.
func (s *Sheet) Plan(cat *catalog.Catalog, scope Scope) (*Plan, error) {
	p := newPlanner(cat, scope, s.read.where, 1<<62) // a sheet has no aliases
	p.problems, p.notes, p.merges = slices.Clone(s.read.problems), slices.Clone(s.read.notes), true
	for _, id := range s.campaigns {
		rows := s.rows[id]
		if err := CheckID(id); err != nil {
			p.problem(rows[0].Number, "campaign %v", err)
			continue
		}
		campaign, named := newBranch(rows[0].Number, entry("id", scalar(strings.Clone(id), rows[0].Number))), ""
		for _, row := range rows {
			if advertiser := row.Text("advertiser"); named == "" {
				named = advertiser
			} else if advertiser != "" && advertiser != named {
				p.problem(row.Number, "advertiser: an earlier row gives %s to %s", id, fault.Quote(named))
			}
			p.placeRow(campaign, row)
		}
		// A campaign that seems to lack a pricing may have it on a row that could not be read.
		if advertiser := p.advertiserFor(campaign.line, strings.Clone(named), p.campaignOwner(id)); advertiser != "" && (s.read.problems == nil || cat.Campaigns[id] != nil) {
			p.readCampaign(advertiser, strings.Clone(id), campaign.line, campaign.pairs())
		}
	}
	return p.finish(fault.InvalidFile)
}

// branch is a campaign, a group or an ad, as rows build it up into what a setup file would say.
type branch struct {
	line     int
	hasRow   bool
	keys     []pair
	lists    map[string][]*branch
	children map[[3]string]*branch
}

func newBranch(line int, keys ...pair) *branch { return &branch{line: line, keys: keys} }

func (b *branch) add(list string, item *branch) {
	if b.lists == nil {
		b.lists = map[string][]*branch{}
	}
	b.lists[list] = append(b.lists[list], item)
}

// child returns the group or ad that a row's cells name, and adds it if no row has named it before.
func (b *branch) child(list string, row source.Row, columns ...string) *branch {
	name := [3]string{list}
	for i, column := range columns {
		name[i+1] = row.Text(column)
	}
	if b.children == nil {
		b.children = map[[3]string]*branch{}
	}
	if b.children[name] == nil {
		b.children[name] = newBranch(row.Number, keysIn(row, columns)...)
		b.add(list, b.children[name])
	}
	return b.children[name]
}

func (b *branch) pairs() []pair {
	pairs := slices.Clip(b.keys)
	for _, list := range []string{"negatives", "groups", "ads", "categories", "keywords"} {
		if items := b.lists[list]; items != nil {
			node := sequence(b.line)
			for _, item := range items {
				node.Content = append(node.Content, mapping(item.line, item.pairs()...))
			}
			pairs = append(pairs, entry(list, node))
		}
	}
	return pairs
}

func (p *planner) placeRow(at *branch, row source.Row) {
	kind := kindOf(row)
	if row.Text("group") != "" {
		at = at.child("groups", row, "group")
	}
	if kind == adRow || kind == keywordRow || kind == categoryRow {
		at = at.child("ads", row, "item", "creative")
	}
	keys := keysIn(row, slices.DeleteFunc(slices.Clone(kind.columns), func(column string) bool {
		return column == "group" || column == "item" || column == "creative"
	}))
	switch {
	case kind == keywordRow:
		at.add("keywords", newBranch(row.Number, keys...))
	case kind == categoryRow:
		at.add("categories", newBranch(row.Number, keys...))
	case kind == negativeRow:
		at.add("negatives", newBranch(row.Number, keys...))
	case at.hasRow:
		p.problem(row.Number, "%s can have only one row, and this one's is row %d", kind.name, at.line)
	default:
		at.line, at.hasRow, at.keys = row.Number, true, append(at.keys, keys...)
	}
}

func keyOfColumn(column string) string {
	switch column {
	case "group", "category":
		return "id"
	case "keyword", "negative":
		return "text"
	}
	return column
}

// keysIn returns a row's cells in some columns, as the keys of a setup file.
func keysIn(row source.Row, columns []string) (pairs []pair) {
	for _, cell := range row.Cells {
		if slices.Contains(columns, cell.Column) {
			pairs = append(pairs, entry(keyOfColumn(cell.Column), valueOf(cell, row.Number)))
		}
	}
	return pairs
}

func valueOf(cell source.Cell, line int) *yaml.Node {
	text := strings.Clone(cell.Text) // the cell is part of a large buffer
	if text == source.Null {
		return null(line)
	} else if !slices.Contains(sheetColumns, source.SheetColumn{Name: cell.Column, Kind: source.ListCell}) {
		return scalar(text, line)
	}
	list := sequence(line)
	for item := range strings.SplitSeq(text, "\n") {
		list.Content = append(list.Content, scalar(item, line))
	}
	return list
}
