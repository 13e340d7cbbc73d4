package source

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/currency"

	"github.com/permille/permille/internal/event"
)

const campaignInput = input(event.Campaign)

var (
	// billingInputs are optional, and yet decide what a click or an impression costs.
	billingInputs = []input{campaignInput, priceInput}
	without       = map[input]string{campaignInput: "organic", priceInput: "use the bid"}

	wordInName = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// qualifiers leave a name's meaning as it is. So does a currency, but not unit or utm.
	qualifiers = strings.Fields("id uuid key code name no number ad click clearing win paid amount in per cents micros")
	notTypos   = []string{"prime", "prize", "pride"}
)

func isPriced(t event.Type) bool { return t == event.Click || t == event.Impression }

// mayBePriced is false if a constant gives every event a type that has no price.
func (m *mapping) mayBePriced() bool {
	return !slices.ContainsFunc(m.constants, func(c constant) bool {
		t, _ := event.ParseType(fold(c.value))
		return c.input == typeInput && !isPriced(t)
	})
}

// resembled returns the billing input that an unread column was probably meant for, or 0.
func (m *mapping) resembled(name string) input {
	const longestName = 64
	if len(name) > longestName || m.columns[fold(name)] != nil {
		return 0
	}
	words := slices.DeleteFunc(wordInName.FindAllString(name, -1), func(word string) bool {
		_, err := currency.ParseISO(word)
		return err == nil || slices.Contains(qualifiers, strings.ToLower(word))
	})
	if len(words) != 1 {
		return 0
	}
	word := strings.TrimSuffix(strings.ToLower(words[0]), "id")
	for _, in := range billingInputs {
		if m.columnFor[in] != "" && !m.computes(in) && isTypo(word, inputNames[in]) {
			return in
		}
	}
	return 0
}

// isTypo allows one slip in every four letters, or two letters swapped.
func isTypo(word, name string) bool {
	distance := levenshtein.ComputeDistance(word, name)
	swapped := distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(word))), slices.Sorted(slices.Values([]byte(name))))
	return (distance <= len(name)/4 || swapped) && !slices.Contains(notTypos, word)
}

func (m *mapping) errMisspelt(kind, quoted string, in input) error {
	return fmt.Errorf(`the %s %s is not read, and no %s means %s; rename it to %s, or use a source whose fields map %[3]s to it, or to "" to leave it unread`,
		kind, quoted, inputNames[in], without[in], m.columnFor[in])
}

// checkAbsent refuses a line that would pass for organic, or be billed its bid, by mistake.
// Once accepted, its id is used up and the mended line is a duplicate.
func (b *builder) checkAbsent(absent uint64) error {
	for _, in := range billingInputs {
		switch {
		case absent&(1<<in) == 0 || in == priceInput && b.event.Text[event.Campaign] == "":
		case b.renamed&(1<<in) != 0 || in == campaignInput && b.campaignLeaf != nil:
			return fmt.Errorf(`%s is missing (from %q); null or "" there means %s`, inputNames[in], b.columnFor[in], without[in])
		default:
			return b.errMisspelt("member", b.misspelt[in], in)
		}
	}
	return nil
}
