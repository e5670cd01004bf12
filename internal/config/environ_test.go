package config

import (
	"slices"
	"testing"
)

func TestAChildGetsNoneOfTheDaemonsSecrets(t *testing.T) {
	got := WithoutSecrets([]string{
		"PATH=/bin", "WAYBILL_TOKEN=x", "ANTHROPIC_API_KEY=x", "WAYBILL_DATABASE=x", "PGPASSWORD=x", "PGSSLPASSWORD=x",
		"TEMPORAL_TLS_CLIENT_KEY_DATA=x", "TEMPORAL_GRPC_META_AUTHORIZATION=x", "OTEL_EXPORTER_OTLP_HEADERS=x",
	})
	if !slices.Equal(got, []string{"PATH=/bin"}) {
		t.Errorf("a child gets %q", got)
	}
}
