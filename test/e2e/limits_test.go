package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

// withBystander runs test while a write is under way, which must come to no harm.
func withBystander(w *world, test func()) {
	w.t.Helper()
	c := w.Ask(`crm__write {"hold":"bystander"}`)
	w.crm.Await(testserver.Received, "write", 1)
	test()
	w.crm.Release("bystander")
	equal(w.t, "the bystander's answer", c.Await(ledger.StatusIdle).Answer(), "ok")
}

func TestRequestPastALimitIsRefusedByName(t *testing.T) {
	w := newWorld(t, obey).start()
	withBystander(w, func() {
		large := `{"text":"` + strings.Repeat("x", 64<<20) + `"}`
		deep := `{"text":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + `}`
		for _, path := range []string{w.NewConversation().Path() + "/messages", "/mcp", "/v1/messages"} {
			request := w.NewRequest(http.MethodPost, path, large)
			request.Header.Set("Expect", "100-continue")
			response := w.Do(request)
			equal(t, path+": the status for a large body", response.Status, http.StatusRequestEntityTooLarge)
			contains(t, path+": the refusal", string(response.Body), "64 MiB")

			response = w.Do(w.NewRequest(http.MethodPost, path, deep))
			equal(t, path+": the status for a deep body", response.Status, http.StatusBadRequest)
			contains(t, path+": the refusal", strings.ReplaceAll(string(response.Body), ",", ""), "1000")
		}
	})
}

func TestResultPastTheLimitSpoilsOnlyItsCall(t *testing.T) {
	w := newWorld(t, obey).start()
	withBystander(w, func() {
		c := w.Ask(fmt.Sprintf(`crm__read {"size":%d}`, 64<<20))
		contains(t, "what the model was told", c.Await(ledger.StatusIdle).Answer(), "64 MiB")
		blames(t, c.Calls()[0].Fault, fault.Server, "message-too-large")
		ran(t, w.crm, "read", 1)
	})
}

func TestServerWithTooManyToolsSpoilsOnlyItself(t *testing.T) {
	w := newWorld(t, obey)
	w.addServer("vast", testserver.Options{Fillers: 10_000})
	snapshot := w.start().Ask("Hello.").Await(ledger.StatusIdle)
	equal(t, "notices", len(snapshot.Notices), 1)
	contains(t, "the notice", strings.ReplaceAll(snapshot.Notices[0].Fault.Report(), ",", ""), "vast", "10000")
	equal(t, "the exit code of a call to another", w.Run("call", "crm", "read").Code, 0)
}

func TestConfigPastTheLimitIsRefusedByName(t *testing.T) {
	w := newWorld(t, obey).start()
	withBystander(w, func() {
		w.Configure(object{"system": strings.Repeat("x", 4<<20)})
		harness.Eventually(t, "the problem to be reported", func() bool { return len(w.status().Problems) > 0 })
		contains(t, "the problem", w.status().Problems[0].Message, "4 MiB")
	})
	output := w.Run("serve", "--config", w.ConfigFile, "--data", t.TempDir(), "--listen", harness.FreeAddress(t))
	equal(t, "the exit code of a new daemon", output.Code, 1)
	contains(t, "its refusal", output.Stderr, "4 MiB")
}

func TestQueueOfMessagesIsBoundedAndLosesNone(t *testing.T) {
	w := newWorld(t, obey).start()
	c := w.Ask(`crm__read {"hold":"queued"}`)
	w.crm.Await(testserver.Received, "read", 1)
	const limit = 100
	for i := range limit {
		c.Send(fmt.Sprint("Message ", i))
	}
	response := w.Do(w.NewRequest(http.MethodPost, c.Path()+"/messages", object{"text": "One too many."}))
	equal(t, "the status", response.Status, http.StatusTooManyRequests)
	contains(t, "the refusal", string(response.Body), "queue-full", fmt.Sprint(limit))
	w.crm.Release("queued")
	equal(t, "messages", len(c.Await(ledger.StatusIdle).Messages), 3+limit)
}
