package sqlite

import (
	"bytes"
	"errors"
	"runtime"
	"testing"
	"weak"

	"waybill/internal/ledger"
)

func TestReadersShareALargePayloadOnlyWhileOneHoldsIt(t *testing.T) {
	s, err := Open(t.TempDir(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	id, payload := ledger.NewCallID(), bytes.Repeat([]byte("1"), minShared)
	if err := errors.Join(s.Append(t.Context(), id, 0, ledger.Event{Call: id, Body: &ledger.CallReceived{}, Payload: payload}), s.settle()); err != nil {
		t.Fatal(err)
	}
	read := func() []byte {
		for e, err := range s.Since(t.Context(), id, 0) {
			if err == nil && bytes.Count(e.Payload, []byte("1")) == minShared {
				return e.Payload
			}
		}
		t.Fatal("the payload cannot be read back")
		return nil
	}
	if &read()[0] != &payload[0] {
		t.Error("a reader got a copy of what the writer still holds")
	}
	written := weak.Make(&payload[0])
	if runtime.GC(); written.Value() != nil {
		t.Error("the store keeps a payload that nobody holds")
	}
	if first, second := read(), read(); &first[0] != &second[0] {
		t.Error("two readers got a copy each")
	}
}
