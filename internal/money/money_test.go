package money

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"github.com/permille/permille/internal/seeded"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Micros{"2.01": 2_010_000, ".5": 500_000, "+3": 3_000_000, "1e-6": 1, "1.5E2": 150_000_000, "-0.0": 0,
		"1000000000000": Max, "0.10000000000000000000000": 100_000} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", ".", "1.2.3", "1e", "e5", "-1", "NaN", "0x10", "1_000", " 1", "0.0000001", "1000000000000.000001", "1e500",
		"1.00000000000000000000001", "--1"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func TestString(t *testing.T) {
	for amount, want := range map[Micros]string{0: "0.00", 1: "0.000001", -3 * Unit: "-3.00", 2130: "0.00213", -1_500_000: "-1.50"} {
		if amount.String() != want {
			t.Errorf("got %s, want %s", amount, want)
		}
	}
	seeded.Check(t, func(t *rapid.T) {
		amount := Micros(rapid.Int64Range(0, int64(Max)).Draw(t, "micros"))
		if back, err := Parse(amount.String()); back != amount || err != nil {
			t.Fatalf("%s came back as %s, %v", amount, back, err)
		}
	})
}

func TestTimesAgreesWithExactFractions(t *testing.T) {
	number := rapid.StringMatching(`[0-9]{1,9}(\.[0-9]{1,9})?(e-?[0-9])?`)
	seeded.Check(t, func(t *rapid.T) {
		exact, factors := big.NewRat(int64(Unit), 1), [2]Decimal{}
		for i := range factors {
			text := number.Draw(t, "factor")
			factor, _ := new(big.Rat).SetString(text)
			exact.Mul(exact, factor)
			factors[i], _ = ParseDecimal(text)
			stored, _ := factors[i].MarshalText()
			if back, _ := new(big.Rat).SetString(string(stored)); back.Cmp(factor) != 0 {
				t.Fatalf("%s is stored as %s", text, stored)
			}
		}
		want, _ := new(big.Int).SetString(exact.FloatString(0), 10)
		got, whole, err := factors[0].Times(factors[1])
		if tooLarge := want.Cmp(big.NewInt(int64(Max))) > 0; tooLarge != (err != nil) || !tooLarge && (int64(got) != want.Int64() || whole != exact.IsInt()) {
			t.Fatalf("got %d, %v, %v; want %s", got, whole, err, want)
		}
	})
}

func TestShareDoesNotOverflow(t *testing.T) {
	if got := Max.Share(3*Max, 9*Max); got != Max/3 {
		t.Fatal(got)
	}
}
