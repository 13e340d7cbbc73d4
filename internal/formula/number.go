package formula

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/expr-lang/expr"

	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/money"
)

// number is exact, so that no float touches an amount.
type number struct{ exact *big.Rat }

// amount reads a missing price as 0.
func amount(micros money.Micros) number {
	return number{big.NewRat(int64(max(micros, 0)), int64(money.Unit))}
}

func (n number) String() string {
	const decimals = 18
	return strings.TrimSuffix(strings.TrimRight(n.exact.FloatString(decimals), "0"), ".")
}

var plainNumber = regexp.MustCompile(`^[-+]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d{1,2})?$`)

func parseNumber(text string) (number, error) {
	if text = strings.TrimSpace(text); !plainNumber.MatchString(text) {
		return number{}, fmt.Errorf("%s is not a number", fault.Quote(text))
	}
	exact, _ := new(big.Rat).SetString(text)
	return number{exact}, nil
}

// exactly takes a literal as it was written: 0.1 is a tenth.
func exactly(value any) (number, error) {
	switch value := value.(type) {
	case number:
		return value, nil
	case int:
		return number{big.NewRat(int64(value), 1)}, nil
	}
	return parseNumber(fmt.Sprint(value))
}

func signatures[Result any]() []any {
	return []any{
		new(func(number, number) Result), new(func(number, int) Result), new(func(int, number) Result),
		new(func(number, float64) Result), new(func(float64, number) Result),
	}
}

// exactOperators gives the operators their meaning where either side is a number.
func exactOperators() (options []expr.Option) {
	overload := func(operator string, signatures []any, apply func(a, b *big.Rat) any) {
		name := "exact " + operator
		options = append(options, expr.Operator(operator, name), expr.Function(name, func(args ...any) (any, error) {
			a, errA := exactly(args[0])
			b, errB := exactly(args[1])
			if err := errors.Join(errA, errB); err != nil {
				return nil, err
			}
			return apply(a.exact, b.exact), nil // expr turns the panic of a division by zero into an error
		}, signatures...))
	}
	for operator, apply := range map[string]func(z, a, b *big.Rat) *big.Rat{"+": (*big.Rat).Add, "-": (*big.Rat).Sub, "*": (*big.Rat).Mul, "/": (*big.Rat).Quo} {
		overload(operator, signatures[number](), func(a, b *big.Rat) any { return number{apply(new(big.Rat), a, b)} })
	}
	for operator, holds := range map[string][3]bool{ // when less, equal and greater
		"<": {true, false, false}, "<=": {true, true, false}, "==": {false, true, false},
		">": {false, false, true}, ">=": {false, true, true}, "!=": {true, false, true},
	} {
		overload(operator, signatures[bool](), func(a, b *big.Rat) any { return holds[a.Cmp(b)+1] })
	}
	return options
}
