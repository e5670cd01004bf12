// Package seeded makes property tests try the same cases on every run. To try
// others, give `go test` a -rapid.seed.
package seeded

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var seed = sync.OnceValue(func() error {
	if given := flag.Lookup("rapid.seed"); given.Value.String() != given.DefValue {
		return nil
	}
	return flag.Set("rapid.seed", "1")
})

// Check is rapid.Check with a fixed seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := seed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}
