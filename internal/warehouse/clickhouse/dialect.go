package clickhouse

import (
	"database/sql"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// tokens finds, outside quotes, each part of a query that may need translating.
var tokens = regexp.MustCompile(`'[^']*'|"[^"]*"|//|\w*\(|\w+|[)?]`)

// spellings gives ClickHouse's words for DuckDB's.
var spellings = map[string]string{
	"//":              "DIV",
	"EXCLUDE":         "EXCEPT",
	"arg_min(":        "argMin(",
	"arg_max(":        "argMax(",
	"hash(":           "cityHash64(",
	"regexp_matches(": "match(",
	"sum(":            "sum(toInt128(", // it would wrap around at 64 bits
}

// translate turns a query for DuckDB into one for ClickHouse, with its arguments in place.
func translate(query string, args []any) (_ string, err error) {
	var opened []int // how many brackets each open one became
	used := 0
	query = tokens.ReplaceAllStringFunc(query, func(token string) string {
		if spelling, differs := spellings[token]; differs {
			token = spelling
		}
		switch {
		case token == "?":
			if used++; used <= len(args) && err == nil {
				token, err = argument(args[used-1])
			}
		case token == ")" && len(opened) > 0:
			token, opened = strings.Repeat(")", opened[len(opened)-1]), opened[:len(opened)-1]
		case strings.HasSuffix(token, "("):
			opened = append(opened, strings.Count(token, "("))
		}
		return token
	})
	if err == nil && used != len(args) {
		err = fmt.Errorf("the query takes %d arguments, not %d", used, len(args))
	}
	return query, err
}

func argument(arg any) (string, error) {
	switch value := reflect.ValueOf(arg); {
	case value.Kind() == reflect.String:
		return literal(value.String()), nil
	case value.Kind() == reflect.Bool:
		return strconv.FormatBool(value.Bool()), nil
	case value.CanInt():
		return fmt.Sprintf("(%d)", value.Int()), nil
	}
	return "", fmt.Errorf("a query cannot take a %T", arg)
}

// literal spells every byte that is not a letter or a digit in hexadecimal, so no text can end it.
func literal(text string) string {
	spelled := []byte{'\''}
	for _, c := range []byte(text) {
		if c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' {
			spelled = append(spelled, c)
		} else {
			spelled = fmt.Appendf(spelled, `\x%02x`, c)
		}
	}
	return string(append(spelled, '\''))
}

var unescape = strings.NewReplacer(`\b`, "\b", `\f`, "\f", `\r`, "\r", `\n`, "\n", `\t`, "\t", `\0`, "\x00", `\'`, "'", `\\`, `\`)

// scan reads a row in the TabSeparated format.
func scan(row string, targets []any) error {
	cells := strings.Split(row, "\t")
	if len(cells) != len(targets) {
		return fmt.Errorf("ClickHouse gave %d columns, not %d", len(cells), len(targets))
	}
	for i, cell := range cells {
		if err := scanCell(cell, targets[i]); err != nil {
			return fmt.Errorf("column %d of ClickHouse's answer: %w", i+1, err)
		}
	}
	return nil
}

func scanCell(cell string, target any) error {
	if strings.Contains(cell, `\`) {
		cell = unescape.Replace(cell)
	}
	switch target := target.(type) {
	case sql.Scanner:
		return target.Scan(cell)
	case **big.Int:
		*target = new(big.Int)
		return (*target).UnmarshalText([]byte(cell))
	}
	switch value := reflect.ValueOf(target).Elem(); {
	case value.Kind() == reflect.String:
		value.SetString(cell)
	case value.Kind() == reflect.Bool:
		value.SetBool(cell == "1" || cell == "true")
	case value.CanInt():
		number, err := strconv.ParseInt(cell, 10, value.Type().Bits())
		value.SetInt(number)
		return err
	default:
		return fmt.Errorf("it cannot be read into a %T", target)
	}
	return nil
}
