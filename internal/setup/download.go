package setup

import (
	"reflect"
	"slices"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/source"
	"github.com/permille/permille/internal/table"
)

// SheetColumns returns the columns of a sheet of campaigns.
func SheetColumns() (columns []table.Column) {
	for _, column := range sheetColumns {
		kind := table.Text
		if column.Kind == source.AmountCell {
			kind = table.Money
		}
		columns = append(columns, table.Column{Name: column.Name, Kind: kind})
	}
	return columns
}

// WriteSheet passes on the rows that ReadSheet reads as a campaign. write must not keep them.
func WriteSheet(campaign *catalog.Campaign, write func(cells []string) error) (err error) {
	cells := make([]string, len(sheetColumns))
	var group *catalog.Group
	var ad *catalog.Ad
	row := func(kind *rowKind, object any) {
		for i, column := range sheetColumns {
			switch name := column.Name; {
			case name == "campaign":
				cells[i] = campaign.ID
			case name == "advertiser":
				cells[i] = campaign.Advertiser
			case !slices.Contains(kind.columns, name):
				cells[i] = ""
			case name == "group":
				cells[i] = cellOf(group, name)
			case name == "item" || name == "creative":
				cells[i] = cellOf(ad, name)
			default:
				cells[i] = cellOf(object, name)
			}
		}
		if err == nil {
			err = write(cells)
		}
	}
	row(campaignRow, campaign)
	eachOf(campaign.Negatives, negativeRow, row)
	for g := range campaign.Groups {
		if group = &campaign.Groups[g]; group.ID != catalog.DefaultGroup || group.Bid != 0 || group.Budgeted() || group.Status != catalog.Active || group.Ads == nil {
			row(groupRow, group)
		}
		eachOf(group.Negatives, negativeRow, row)
		for a := range group.Ads {
			ad = &group.Ads[a]
			row(adRow, ad)
			eachOf(ad.Keywords, keywordRow, row)
			eachOf(ad.Categories, categoryRow, row)
		}
	}
	return err
}

func eachOf[T any](items []T, kind *rowKind, row func(*rowKind, any)) {
	for i := range items {
		row(kind, &items[i])
	}
}

// cellOf returns what a column holds for the struct that object points to, if it points to one.
func cellOf(object any, column string) string {
	value := reflect.ValueOf(object).Elem()
	if !value.IsValid() || indexOf(value.Type(), keyOfColumn(column)) < 0 {
		return ""
	}
	value = value.Field(indexOf(value.Type(), keyOfColumn(column)))
	if value.Kind() != reflect.Slice {
		return spell(value)
	}
	var entries []string
	for i := range value.Len() {
		entries = append(entries, spell(value.Index(i)))
	}
	return source.JoinList(entries)
}
