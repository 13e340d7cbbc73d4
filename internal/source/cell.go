package source

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
	written "github.com/permille/permille/internal/table"
)

// SheetColumn is a column that a sheet may have.
type SheetColumn struct {
	Name string
	Kind CellKind
}

// CellKind says how a column's cells are read.
type CellKind uint8

// The kinds of cell. A list comes out with an entry on each line.
const (
	TextCell CellKind = iota
	IDCell
	PlainCell
	AmountCell
	PercentCell // up to 100%, so a comma in it is a decimal one
	WholeCell
	DateCell
	FlagCell
	ListCell  // with commas, semicolons or bars between its entries
	PathsCell // a list with only bars between its entries, which may hold commas
)

// Null is the text of a cell that clears its key. In a TextCell or an IDCell, the word null is just a word.
const Null = "\x00"

const listSeparators, pathSeparators = ",;|\n", "|\n"

var (
	spreadsheetErrors = []string{"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!"}
	groupedWhole      = regexp.MustCompile(`^-?[1-9]\d{0,2}([.,'’ \x{A0}\x{202F}]\d{3})+$`)
	flags             = map[string]string{"true": "true", "yes": "true", "y": "true", "x": "true", "1": "true", "false": "", "no": "", "n": "", "0": ""}
)

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// add reads a cell. If typed, a plain number in it is one that a program wrote, with a decimal point.
func (s *sheet) add(row *Row, column *SheetColumn, text string, typed bool) {
	value, err := text, error(nil)
	switch {
	case text == "":
	case !isText(text):
		err = errors.New("is not UTF-8 text; save the file as UTF-8")
	case text[0] == '#' && slices.Contains(spreadsheetErrors, text):
		err = errSpreadsheet
	case column.Kind > IDCell && strings.EqualFold(text, "null"):
		value = Null
	default:
		value, err = s.parseCell(column.Kind, text, typed)
	}
	if err != nil && row.Fault == nil {
		row.Fault = fmt.Errorf("%s: %s %w", column.Name, fault.Quote(text), err)
	}
	row.Cells = append(row.Cells, Cell{column.Name, value})
}

func (s *sheet) parseCell(kind CellKind, text string, typed bool) (string, error) {
	if s.header != nil && !s.workbook {
		text = written.Unescape(text)
	}
	switch kind {
	case IDCell:
		if strings.Contains(text, "+") && mangled.MatchString(text) {
			return "", errMangled
		}
	case AmountCell:
		return s.parseAmount(text, typed)
	case PercentCell:
		if !strings.HasSuffix(text, "%") { // a workbook keeps 5% as 0.05, just as it keeps 0.05
			return "", errors.New("needs a percent sign, as in 5%; in a workbook, format that column as text")
		}
		return strings.Replace(text, ",", ".", 1), nil
	case WholeCell:
		return s.parseWhole(text, typed)
	case DateCell:
		return s.parseDate(text)
	case FlagCell:
		if flag, known := flags[strings.ToLower(text)]; known {
			return flag, nil
		}
		return "", errors.New("is not TRUE or FALSE")
	case ListCell:
		return splitList(text, listSeparators), nil
	case PathsCell:
		return splitList(text, pathSeparators), nil
	}
	return text, nil
}

func (s *sheet) parseAmount(text string, typed bool) (string, error) {
	numbers := &s.numbers
	if typed && !strings.Contains(text, ",") {
		numbers = &jsonNumbers
	}
	amount, err := numbers.parseAmount(text, money.One)
	if errors.Is(err, errTwoReadings) || errors.Is(err, errPointInDoubt) {
		err = errors.New("could have decimals or a thousands separator; say which with --decimal point or --decimal comma")
	}
	return amount.String(), err
}

// parseWhole needs no setting: a mark before three digits can only be a thousands separator.
func (s *sheet) parseWhole(text string, typed bool) (string, error) {
	if _, err := strconv.ParseInt(text, 10, 48); err == nil {
		return text, nil
	}
	digits, negative := strings.CutPrefix(text, "-")
	if groupedWhole.MatchString(text) && (!typed || !strings.Contains(text, ".")) {
		digits = plainNumber(digits, 0)
	}
	amount, err := jsonNumbers.parseAmount(digits, money.One)
	if err != nil || amount%money.Unit != 0 {
		return "", errors.New("is not a whole number")
	} else if negative {
		amount = -amount
	}
	return strconv.FormatInt(int64(amount/money.Unit), 10), nil
}

// parseDate reads a date with the year first, or the count of days that Excel keeps for one.
func (s *sheet) parseDate(text string) (string, error) {
	date, err := parseStandardTime(text, time.UTC)
	if serial, is := serialTime(text, s.from1904); is {
		date, err = serial, nil
	}
	if err != nil {
		return "", errors.New("is not a date with the year first, such as 2026-03-02")
	} else if hour, minute, _ := date.Clock(); hour+minute > 0 {
		return "", errors.New("has a time of day; give only the date")
	}
	return date.Format(time.DateOnly), nil
}

// serialTime reads the count of days that Excel keeps for a time, to the nearest millisecond.
func serialTime(text string, from1904 bool) (time.Time, bool) {
	const earliestDays, latestDays = 30_000, 80_000 // about 1982 and 2119
	days, err := strconv.ParseFloat(text, 64)
	if err != nil || !(days >= earliestDays && days < latestDays) {
		return time.Time{}, false
	}
	date, err := excelize.ExcelDateToTime(math.Floor(days), from1904) // it would round a time of day to the second
	return date.Add(time.Duration((days - math.Floor(days)) * float64(24*time.Hour)).Round(time.Millisecond)), err == nil
}

func splitList(text, separators string) string {
	var entries []string
	for text != "" {
		text = strings.TrimSpace(text)
		entry, rest, quoted := "", "", false
		if strings.HasPrefix(text, `"`) {
			entry, rest, quoted = cutQuoted(text)
		}
		if !quoted {
			end := strings.IndexAny(text, separators)
			if end < 0 {
				end = len(text)
			}
			entry, rest = strings.TrimSpace(text[:end]), text[min(end+1, len(text)):]
		}
		if text = rest; entry != "" {
			entries = append(entries, entry)
		}
	}
	return strings.Join(entries, "\n")
}

// JoinList writes the cell that a ListCell reads as some entries.
func JoinList(entries []string) string { return join(entries, listSeparators, ", ") }

// JoinPaths does so for a PathsCell.
func JoinPaths(entries []string) string { return join(entries, pathSeparators, "|") }

func join(entries []string, separators, between string) string {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if strings.ContainsAny(entry, separators+`"`) || strings.EqualFold(entry, "null") {
			entries[i] = `"` + strings.ReplaceAll(entry, `"`, `""`) + `"`
		}
	}
	return strings.Join(entries, between)
}
