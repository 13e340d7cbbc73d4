// Package seeded runs property tests with a fixed seed, so that a run in CI can be repeated.
// To explore further, pass go test -rapid.seed=N or -rapid.checks=N.
package seeded

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var fixSeed = sync.OnceValue(func() error {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == seed.DefValue {
		return seed.Value.Set("1")
	}
	return nil
})

// Check is rapid.Check with that seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := fixSeed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}
