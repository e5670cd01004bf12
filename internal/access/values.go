package access

import (
	"context"

	"waybill/internal/ledger"
)

// Values returns the part of all that belongs to one owner or token, as the ledger
// names them. Each kind has "@" and the name added, unless the name is "".
func Values(all ledger.Values, name string) ledger.Values {
	if name == "" {
		return all
	}
	return part{all, "@" + name}
}

// A part does not embed its whole, so that no new method can pass it by.
type part struct {
	all    ledger.Values
	suffix string
}

func (p part) Value(ctx context.Context, kind, key string) ([]byte, error) {
	return p.all.Value(ctx, kind+p.suffix, key)
}

func (p part) Values(ctx context.Context, kind string) (map[string][]byte, error) {
	return p.all.Values(ctx, kind+p.suffix)
}

func (p part) SetValue(ctx context.Context, kind, key string, value []byte) error {
	return p.all.SetValue(ctx, kind+p.suffix, key, value)
}

func (p part) Lock(ctx context.Context, kind, key string) (unlock func(), err error) {
	return p.all.Lock(ctx, kind+p.suffix, key)
}
