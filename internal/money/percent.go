package money

import (
	"fmt"
	"strings"
)

// Percent is a share in millionths of a percent, written as 20% or 2.5%.
type Percent int64

// Whole is 100%.
const Whole = 100 * Percent(Unit)

// Raise returns an amount of up to Max with the percentage added, rounded down, and at most Max.
func (p Percent) Raise(amount Micros) Micros {
	raised := amount + amount.Share(Micros(p%Whole), Micros(Whole))
	for range p / Whole {
		raised = min(raised+amount, Max)
	}
	return min(raised, Max)
}

// Of returns a percentage of up to Whole of an amount, rounded down.
func (p Percent) Of(amount Micros) Micros { return amount.Share(Micros(p), Micros(Whole)) }

// Fraction is the share as a number: 0.2 for 20%.
func (p Percent) Fraction() float64 { return float64(p) / float64(Whole) }

func (p Percent) String() string {
	return strings.TrimSuffix(strings.TrimRight(Micros(p).String(), "0"), ".") + "%"
}

// MarshalText writes the percentage with its sign.
func (p Percent) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText needs the sign, since 0.2 could be a fifth or a five-hundredth.
func (p *Percent) UnmarshalText(text []byte) error {
	number, signed := strings.CutSuffix(string(text), "%")
	value, err := Parse(strings.TrimSpace(number))
	if *p = Percent(value); err != nil || !signed || *p > 100*Whole {
		return fmt.Errorf("%.40q is not a percentage from 0%% to 10000%%, such as 20%%", text)
	}
	return nil
}
