package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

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

func TestServerWithTooManyToolsSpoilsOnlyItself(t *testing.T) {
	w := newWorld(t, obey)
	const limit, own = 10_000, 9
	w.addServer("full", testserver.Options{Fillers: limit - own})
	w.addServer("vast", testserver.Options{Fillers: limit - own + 1})
	snapshot := w.start().Ask("Hello.").Await(ledger.StatusIdle)
	equal(t, "notices", len(snapshot.Notices), 1)
	contains(t, "the notice", strings.ReplaceAll(snapshot.Notices[0].Fault.Report(), ",", ""), "vast", "10000")
	equal(t, "the answer of a server at the limit", w.answer(fmt.Sprint("full__filler_", limit-own-1, " {}")), "ok")
}

func TestConfigPastTheLimitIsRefusedByName(t *testing.T) {
	w := newWorld(t, obey).start()
	withBystander(w, func() {
		w.config["model"] = models["Responses"]
		text, err := json.Marshal(w.config)
		equal(t, "the error", err, nil)
		full := string(text) + strings.Repeat(" ", 4<<20-len(text))
		w.Configure(full)
		harness.Eventually(t, "a config at the limit to be taken", func() bool { return w.status().Model == models["Responses"] })
		w.rewrites = true // The bystander goes on with the new model.
		w.Configure(full + " ")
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
