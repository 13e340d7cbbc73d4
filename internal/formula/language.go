package formula

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"strings"

	"github.com/expr-lang/expr"

	"github.com/permille/permille/internal/event"
)

// fields are the names that an expression can use.
var fields = func() map[string]func(*event.Event) any {
	all := map[string]func(*event.Event) any{
		"type":       func(e *event.Event) any { return e.Type.String() },
		"time":       func(e *event.Event) any { return int(e.Time) },
		"price":      func(e *event.Event) any { return amount(e.Price) },
		"value":      func(e *event.Event) any { return amount(e.Value) },
		"quantity":   func(e *event.Event) any { return int(e.Quantity) },
		"source":     func(e *event.Event) any { return e.Origin.Source },
		"advertiser": func(e *event.Event) any { return cmp.Or(e.Text[event.Advertiser], e.Text[event.Seller]) },
	}
	for field := event.ID; field < event.Extra; field++ {
		if field != event.Seller {
			all[field.String()] = func(e *event.Event) any { return e.Text[field] }
		}
	}
	return all
}()

// builtins are those of expr's functions that neither loop nor multiply the size of a text.
var builtins = []string{"len", "lower", "upper", "trim", "trimPrefix", "trimSuffix", "split", "first", "last", "indexOf", "int", "string"}

type function struct {
	run       func(args ...any) (any, error)
	signature any
}

var functions = map[string]function{
	"number":  {func(args ...any) (any, error) { return parseNumber(args[0].(string)) }, new(func(string) number)},
	"param":   {param, new(func(string, string) string)},
	"replace": {replace, new(func(string, string, string) string)},
	"within":  {within, new(func(string, string) bool)},
}

var language = func() []expr.Option {
	options := append([]expr.Option{expr.DisableAllBuiltins()}, exactOperators()...)
	for _, name := range builtins {
		options = append(options, expr.EnableBuiltin(name))
	}
	for name, f := range functions {
		options = append(options, expr.Function(name, f.run, f.signature))
	}
	return options
}()

// param gives a parameter of a URL's query.
func param(args ...any) (any, error) {
	address, _, _ := strings.Cut(args[0].(string), "#")
	_, query, _ := strings.Cut(address, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); unescaped(name) == args[1].(string) {
			return unescaped(value), nil
		}
	}
	return "", nil
}

// unescaped leaves a text with a stray percent sign as it is.
func unescaped(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

func replace(args ...any) (any, error) {
	const longest = 4 << 10
	text, from, to := args[0].(string), args[1].(string), args[2].(string)
	if growth := strings.Count(text, from) * (len(to) - len(from)); growth > 0 && len(text)+growth > longest {
		return nil, errors.New("replace would lengthen the text past 4 KiB")
	}
	return strings.ReplaceAll(text, from, to), nil
}

// within says whether an address is in a range. What is no address is in none.
func within(args ...any) (any, error) {
	network, err := netip.ParsePrefix(args[1].(string))
	address, _ := netip.ParseAddr(args[0].(string))
	return network.Contains(address.Unmap()), err
}
