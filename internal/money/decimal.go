package money

import (
	"errors"
	"fmt"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// The errors read as the end of a sentence about the text: `"abc" is not a number`.
var (
	errSyntax   = errors.New("is not a number")
	errNegative = errors.New("is negative")
	errRange    = errors.New("is over the limit of 1,000,000,000,000")
)

// Decimal is a number that is not negative: digits × 10^exponent.
type Decimal struct {
	digits   uint64
	exponent int
	cut      bool // digits past the 19th, not all zero, were dropped
}

// One is the scale that changes nothing.
var One = Decimal{digits: 1}

// ParseDecimal reads digits with an optional point and exponent: 12, 0.40, .5, 1e-3.
func ParseDecimal(text string) (Decimal, error) {
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	var d Decimal
	seenDigit, seenPoint := false, false
scan:
	for i := range len(text) {
		switch c := text[i]; {
		case c >= '0' && c <= '9':
			seenDigit = true
			d.push(c-'0', seenPoint)
		case c == '.' && !seenPoint:
			seenPoint = true
		case c == 'e' || c == 'E':
			exponent, err := strconv.ParseInt(text[i+1:], 10, 10)
			if err != nil {
				return Decimal{}, errSyntax
			}
			d.exponent += int(exponent)
			break scan
		default:
			return Decimal{}, errSyntax
		}
	}
	switch {
	case !seenDigit:
		return Decimal{}, errSyntax
	case negative && d.digits != 0:
		return Decimal{}, errNegative
	}
	return d, nil
}

func (d *Decimal) push(digit byte, afterPoint bool) {
	if d.digits < 1e18 {
		d.digits = d.digits*10 + uint64(digit)
	} else {
		d.exponent++
		d.cut = d.cut || digit != 0
	}
	if afterPoint {
		d.exponent--
	}
}

// IsZero reports whether d is 0.
func (d Decimal) IsZero() bool { return d.digits == 0 }

// Times returns d × scale to the nearest millionth, and whether that lost nothing.
func (d Decimal) Times(scale Decimal) (amount Micros, exact bool, err error) {
	exponent := d.exponent + scale.exponent + decimals
	high, low := bits.Mul64(d.digits, scale.digits)
	if high == 0 && low <= 1e9 && exponent >= 0 && exponent <= 9 { // nearly every price
		for range exponent {
			low *= 10
		}
		return Micros(low), true, nil
	}
	product := new(big.Int).Mul(new(big.Int).SetUint64(d.digits), new(big.Int).SetUint64(scale.digits))
	// Past 10^±60 the result is 0 or too large whatever the digits are.
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(min(max(exponent, -exponent), 60))), nil)
	rest := new(big.Int)
	if exponent >= 0 {
		product.Mul(product, power)
	} else if product.QuoRem(product, power, rest); rest.Lsh(rest, 1).Cmp(power) >= 0 {
		product.Add(product, big.NewInt(1))
	}
	if !product.IsInt64() || product.Int64() > int64(Max) {
		return 0, false, errRange
	}
	return Micros(product.Int64()), rest.Sign() == 0 && !d.cut && !scale.cut, nil
}

// MarshalText writes d without an exponent.
func (d Decimal) MarshalText() ([]byte, error) {
	digits := strconv.FormatUint(d.digits, 10)
	if d.exponent >= 0 {
		return []byte(digits + strings.Repeat("0", d.exponent)), nil
	}
	digits = strings.Repeat("0", max(1-d.exponent-len(digits), 0)) + digits
	at := len(digits) + d.exponent
	return []byte(digits[:at] + "." + digits[at:]), nil
}

// UnmarshalText reads what ParseDecimal reads.
func (d *Decimal) UnmarshalText(text []byte) (err error) {
	if *d, err = ParseDecimal(string(text)); err != nil {
		return fmt.Errorf("%.40q %w", text, err)
	}
	return nil
}
