package money

import (
	"math/big"
	"slices"
	"strings"
)

// Currency is a code of ISO 4217.
type Currency string

// unusualPlaces lists the currencies whose smallest unit is not a hundredth.
var unusualPlaces = map[int][]string{
	0: strings.Fields("BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF"),
	3: strings.Fields("BHD IQD JOD KWD LYD OMR TND"),
	4: strings.Fields("CLF UYW"),
}

func (c Currency) places() int {
	for places, codes := range unusualPlaces {
		if slices.Contains(codes, string(c)) {
			return places
		}
	}
	return 2
}

// RoundSum returns the nearest whole number of the currency's smallest units, in micros. A half goes away from zero.
func (c Currency) RoundSum(micros *big.Int) *big.Int {
	unit := int64(Unit)
	for range c.places() {
		unit /= 10
	}
	rounded := new(big.Int).Add(micros, big.NewInt(unit/2*int64(micros.Sign())))
	return rounded.Sub(rounded, new(big.Int).Rem(rounded, big.NewInt(unit)))
}

// Round is RoundSum for one amount.
func (c Currency) Round(m Micros) Micros { return Micros(c.RoundSum(big.NewInt(int64(m))).Int64()) }

// FormatSum spells a rounded sum with the currency's own number of places.
func (c Currency) FormatSum(micros *big.Int) string {
	whole, fraction, _ := strings.Cut(FormatSum(micros), ".")
	return strings.TrimSuffix(whole+"."+(fraction + "0000")[:c.places()], ".")
}

// Format is FormatSum for one amount.
func (c Currency) Format(m Micros) string { return c.FormatSum(big.NewInt(int64(m))) }
