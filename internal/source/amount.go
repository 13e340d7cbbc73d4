package source

import (
	"errors"
	"regexp"
	"strings"

	"github.com/permille/permille/internal/money"
)

var (
	pointStyle = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}([,'’ \x{A0}\x{202F}]\d{3})+)(\.\d+)?$`)
	commaStyle = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}([.'’ \x{A0}\x{202F}]\d{3})+)(,\d+)?$`)
	// grouped is a thousand or more where the comma is the decimal mark.
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)

	errPointInDoubt = errors.New("could have a decimal point or a thousands separator, in a file with semicolons; set decimal_comma on a source")
	errTwoReadings  = errors.New("could have a decimal comma or a thousands separator; set decimal_comma on a source, or write it as 1234.5")
)

// parseAmount reads a number as people write it (0.40, 0,40, 1,234.50, 1.234,50), to the nearest millionth.
func (m *mapping) parseAmount(text string, scale money.Decimal) (money.Micros, error) {
	if m.pointInDoubt && grouped.MatchString(text) {
		return 0, errPointInDoubt
	}
	number, err := money.ParseDecimal(text)
	if stated := m.decimalComma != nil; err != nil || stated && *m.decimalComma {
		asPoint, asComma := pointStyle.MatchString(text), commaStyle.MatchString(text)
		if stated {
			asPoint, asComma = asPoint && !*m.decimalComma, asComma && *m.decimalComma
		}
		switch {
		case asPoint && asComma && strings.Contains(text, ","):
			return 0, errTwoReadings
		case asPoint:
			number, err = money.ParseDecimal(plainNumber(text, '.'))
		case asComma:
			number, err = money.ParseDecimal(plainNumber(text, ','))
		}
	}
	if err != nil {
		return 0, err
	}
	amount, _, err := number.Times(scale)
	return amount, err
}

// plainNumber drops the marks between thousands, and writes the decimal mark as a point.
func plainNumber(text string, decimalMark rune) string {
	return strings.Map(func(c rune) rune {
		switch {
		case c == decimalMark:
			return '.'
		case c >= '0' && c <= '9':
			return c
		}
		return -1
	}, text)
}
