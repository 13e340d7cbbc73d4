// Package money holds amounts as whole millionths of the currency. No float touches them.
package money

import (
	"errors"
	"fmt"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// Micros is an amount in millionths of the currency.
type Micros int64

const (
	// Unit is 1.00.
	Unit Micros = 1_000_000
	// Max is the largest single amount. Nine of them still fit in a Micros.
	Max = 1_000_000_000_000 * Unit

	decimals = 6
)

// Parse reads an amount that must be exact, such as a top-up or a budget.
func Parse(text string) (Micros, error) {
	number, err := ParseDecimal(text)
	if err != nil {
		return 0, err
	}
	amount, exact, err := number.Times(One)
	if err == nil && !exact {
		err = errors.New("has more than 6 decimal places")
	}
	return amount, err
}

// Share returns m × part / whole, rounded down. It needs 0 ≤ part ≤ whole, whole > 0 and m ≥ 0.
func (m Micros) Share(part, whole Micros) Micros {
	high, low := bits.Mul64(uint64(m), uint64(part))
	share, _ := bits.Div64(high, low, uint64(whole))
	return Micros(share)
}

// String gives the exact decimal, with at least two places.
func (m Micros) String() string { return point(strconv.FormatInt(int64(m), 10)) }

// FormatSum is String for a sum of micros that may not fit in 64 bits.
func FormatSum(micros *big.Int) string { return point(micros.String()) }

func point(digits string) string {
	digits, negative := strings.CutPrefix(digits, "-")
	digits = strings.Repeat("0", max(decimals+1-len(digits), 0)) + digits
	whole, fraction := digits[:len(digits)-decimals], digits[len(digits)-decimals:]
	text := whole + "." + fraction[:2] + strings.TrimRight(fraction[2:], "0")
	if negative {
		return "-" + text
	}
	return text
}

// MarshalText writes the exact decimal.
func (m Micros) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads an exact decimal.
func (m *Micros) UnmarshalText(text []byte) (err error) {
	if *m, err = Parse(string(text)); err != nil {
		return fmt.Errorf("%.40q %w", text, err)
	}
	return nil
}
