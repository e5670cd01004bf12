package e2e_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"waybill/internal/ledger"
	"waybill/internal/model/scripted"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

func TestEachConversationThatHadUsedAServerHearsOnceThatItsStateIsGone(t *testing.T) {
	var told atomic.Int64
	w := newWorld(t, func(r *scripted.Request) scripted.Reply {
		if last := r.Messages[len(r.Messages)-1]; strings.Contains(last.Text, "[state-reset]") {
			told.Add(1)
			return scripted.Say("Noted.")
		}
		return obey(r)
	}).start()
	count := func(c *harness.Conversation) (notices int) {
		c.Send("crm__count {}")
		return len(c.Await(ledger.StatusIdle).Notices)
	}
	a, b := w.NewConversation(), w.NewConversation()
	equal(t, "notices", count(a)+count(b), 0)
	for i, reset := range []func(){func() { w.answer(`crm__write {"crash":true}`) }, w.Crash} {
		reset()
		equal(t, "notices of a newcomer", count(w.NewConversation()), 0)
		for _, c := range []*harness.Conversation{a, b, a} {
			equal(t, "notices", count(c), i+1)
		}
	}
	equal(t, "times that the model was told", told.Load(), 4)
}

// The server that makes tasks is a second Waybill, which hands off at once.
func TestTaskOfAServerIsTakenUpAfterARestart(t *testing.T) {
	w := newWorld(t, obey)
	remote := harness.Serve(t, harness.Options{Config: object{"mcpServers": object{"crm": w.crm.JSON()}, "timeouts": object{"handOff": "1ms"}}})
	w.servers["crm"] = object{"url": remote.URL + "/mcp/crm", "headers": object{"Authorization": "Bearer " + remote.Token}, "approval": "allow"}
	w.start()
	for i, stop := range []func(){func() { w.Kill() }, func() { w.Stop() }} {
		gate := fmt.Sprint("gate", i)
		c := w.Ask(`crm__write {"hold":"` + gate + `"}`)
		c.View(0).Until(&ledger.CallTasked{})
		w.crm.Await(testserver.Received, "write", i+1)
		stop()
		w.Start()
		w.crm.Release(gate)
		equal(t, "the answer", c.Await(ledger.StatusIdle).Answer(), "ok")
		equal(t, "sends", statesAre(t, c, ledger.Answered)[0].Sends, 1)
		ran(t, w.crm, "write", i+1)
	}

	c := w.Ask(`crm__ask {"hold":"asking"}`)
	viewer := c.View(0)
	viewer.Until(&ledger.CallTasked{})
	w.crm.Release("asking")
	viewer.Until(&ledger.InputRequested{})
	w.Crash()
	again := c.View(viewer.Last).Until(&ledger.InputRequested{})
	equal(t, "the exit code", w.Run("answer", again[len(again)-1].Call, `{"name":"Ada"}`).Code, 0)
	equal(t, "the answer to a question that was open", c.Await(ledger.StatusIdle).Answer(), "Hello, Ada")
}
