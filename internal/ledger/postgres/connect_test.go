package postgres

// What needs a database is tested in test/cluster.

import (
	"strings"
	"testing"

	"waybill/internal/fault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPasswordThatIsNotEncodedIsRefusedAndNotShown(t *testing.T) {
	for _, url := range []string{"postgres://u:hun@ter@db/w", "postgresql://u:12/hunter@db/w", "postgres://u:hun/ter@db/w", "postgres://u:hunter%@db/w"} {
		if _, err := parseURL(url); !fault.Is(err, "bad-database-url") || strings.Contains(fault.From(err).Report(), "ter@") {
			t.Errorf("%s gave %v", url, err)
		}
	}
	for _, url := range []string{"postgres://u:hun%40ter@db/w", "postgres://db/w?user=u@tenant", "host=db password=hun@t/e@r"} {
		_, err := parseURL(url)
		must(t, err)
	}
}
