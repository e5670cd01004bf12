package memory

import (
	"testing"

	"waybill/internal/ledger"
	"waybill/internal/ledger/storetest"
)

func TestStore(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() ledger.Store {
		store := New()
		return func() ledger.Store { return store }
	})
}
