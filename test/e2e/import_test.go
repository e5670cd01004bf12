package e2e_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"waybill/internal/contract"
	"waybill/internal/ledger"
	"waybill/internal/model/scripted"
)

func TestExportWithAnyKindOfEventCutOutIsRefusedOrGoesOn(t *testing.T) {
	w := newWorld(t, scripted.Steps(scripted.Use("crm__write", "{}"), scripted.Say("Written."))).start()
	w.rewrites = true
	original := w.Ask("Write.")
	original.Await(ledger.StatusIdle)
	whole := original.Events()
	// Some kinds are not in the export, so the whole of it is tried too.
	for _, cut := range ledger.Bodies {
		events := slices.DeleteFunc(slices.Clone(whole), func(e ledger.Event) bool { return e.Body.Type() == cut.Type() })
		for i := range events {
			events[i].Seq = ledger.Seq(i + 1)
		}
		response := w.Do(w.NewRequest(http.MethodPost, "/api/conversations/import", contract.Export{Waybill: contract.ExportVersion, Events: events}))
		if response.Status != http.StatusOK && len(events) < len(whole) {
			contains(t, "the refusal without "+cut.Type(), string(response.Body), "bad-export")
			continue
		}
		var created contract.Created
		equal(t, "the error", json.Unmarshal(response.Body, &created), nil)
		t.Log("going on without", cut.Type())
		c := w.Conversation(created.ID)
		c.Send("Hello again.")
		c.Await(ledger.StatusIdle)
	}

}
