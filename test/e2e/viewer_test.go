package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/model/scripted"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

func TestCallIsMadeAfterItsViewerHasSwitchedChats(t *testing.T) {
	forEachAPI(t, func(t *testing.T, model string) {
		switched := make(chan struct{})
		w := newWorld(t, func(r *scripted.Request) scripted.Reply {
			if len(r.Results()) > 0 {
				held(r, switched)
			}
			return obey(r)
		}).with("model", model)
		for i := range 5 {
			w.addServer(fmt.Sprint("other", i), testserver.Options{Fillers: 25, Legacy: i%2 == 0})
		}
		c := w.start().Ask("crm__write {}")
		viewer := c.View(0)
		equal(t, "the first call", bodies[*ledger.CallReceived](viewer.Until(&ledger.CallAnswered{}))[0].Tool, searchTool)
		viewer.Close()
		w.Ask("Another chat.").View(0).Until(&ledger.TurnEnded{})
		close(switched)

		w.crm.Await(testserver.Finished, "write", 1) // Nothing has looked at the conversation since.
		missed := c.View(viewer.Last).Until(&ledger.TurnEnded{})
		equal(t, "the call that the viewer missed", bodies[*ledger.CallReceived](missed)[0].Tool, "write")
		equal(t, "the answer", c.Await(ledger.StatusIdle).Answer(), "ok")
		ran(t, w.crm, "write", 1)
	})
}

func TestViewerThatReadsNothingHoldsUpNoTurnAndMissesNothing(t *testing.T) {
	w := newWorld(t, obey).start()
	c := w.NewConversation()
	viewer := c.View(0)
	// Together these are more than the buffers of a connection hold.
	const results, size = 8, 2 << 20
	c.Send(strings.Repeat(fmt.Sprintf("crm__read {\"size\":%d}\n", size), results))
	c.Await(ledger.StatusIdle)

	received := 0
	for _, e := range viewer.Until(&ledger.TurnEnded{}) {
		if _, ok := e.Body.(*ledger.CallAnswered); ok && len(e.Payload) > size {
			received++
		}
	}
	equal(t, "whole results that the viewer got", received, results)
}

func TestViewerResumesAcrossACrashInMidSentence(t *testing.T) {
	var crashed atomic.Bool
	w := newWorld(t, func(*scripted.Request) scripted.Reply {
		if crashed.Load() {
			return scripted.Say("The whole answer.")
		}
		return scripted.Reply{Text: "The who", Fail: scripted.Stall}
	}).start()
	c := w.Ask("Tell me.")
	viewer := c.View(0)
	before := viewer.Until(&ledger.TextStreamed{})
	crashed.Store(true)
	w.Crash()

	after := c.View(viewer.Last).Until(&ledger.TurnEnded{})
	blames(t, bodies[*ledger.StepSuperseded](after)[0].Fault, fault.Waybill, "interrupted")
	snapshot := c.Await(ledger.StatusIdle)
	equal(t, "messages", len(snapshot.Messages), 2)
	equal(t, "the answer", snapshot.Answer(), "The whole answer.")
	equal(t, "the events that were shown", spell(t, append(before, after...)), spell(t, c.Events()))
}

func TestTurnOutlivesTheCommandThatAskedForIt(t *testing.T) {
	w := newWorld(t, obey).start()
	c := w.NewConversation()
	ask := harness.Spawn(t, w.Command("ask", "--conversation", c.ID, `crm__write {"hold":"gone"}`))
	w.crm.Await(testserver.Received, "write", 1)
	ask.Kill()
	w.crm.Release("gone")
	equal(t, "the answer", c.Await(ledger.StatusIdle).Answer(), "ok")
}

func TestAskRidesOutACrashOfTheDaemon(t *testing.T) {
	w := newWorld(t, obey).start()
	ask := harness.Spawn(t, w.Command("ask", `crm__echo {"hold":"back"}`))
	w.crm.Await(testserver.Received, "echo", 1)
	w.Kill()
	w.crm.Release("back")
	w.Start()
	equal(t, "the exit code", ask.Wait(), 0)
	contains(t, "the output", ask.Log(), `{"hold":"back"}`)
}

func TestViewerIsNotMisledByEventsThatAPowerCutTook(t *testing.T) {
	speak := make(chan struct{})
	var cut atomic.Bool
	w := newWorld(t, func(r *scripted.Request) scripted.Reply {
		if cut.Load() {
			return scripted.Say("The answer on record.")
		}
		held(r, speak)
		return scripted.Reply{Text: "Doomed", Fail: scripted.Stall}
	}).start()
	c := w.NewConversation()
	viewer := c.View(0)
	ask := harness.Spawn(t, w.Command("ask", "--json", "--conversation", c.ID, "Tell me."))
	viewer.Until(&ledger.StepStarted{})
	w.Kill()
	kept, disk := viewer.Last, filepath.Join(t.TempDir(), "disk")
	equal(t, "the error", os.CopyFS(disk, os.DirFS(w.Data)), nil)
	w.Start()
	close(speak)
	viewer = c.View(kept)
	viewer.Until(&ledger.TextStreamed{})
	harness.Eventually(t, "ask to print the text", func() bool { return strings.Contains(ask.Log(), "Doomed") })

	w.Kill()
	cut.Store(true)
	equal(t, "the error", errors.Join(os.RemoveAll(w.Data), os.Rename(disk, w.Data)), nil)
	w.Start()
	equal(t, "whether new events have the lost ones' numbers", c.Await(ledger.StatusIdle).Seq > viewer.Last.Seq(), true)
	resume := w.NewRequest(http.MethodGet, c.Path()+"/events", nil)
	resume.Header.Set("Last-Event-ID", fmt.Sprint(viewer.Last))
	response, err := http.DefaultClient.Do(resume)
	equal(t, "the error", err, nil)
	defer response.Body.Close()
	equal(t, "the status for a lost id", response.StatusCode, http.StatusConflict)
	c.View(kept).Until(&ledger.TurnEnded{})
	equal(t, "the exit code of ask", ask.Wait(), 0)
	contains(t, "its output", ask.Log(), "as in a power cut", "The answer on record.")
}

func spell(t *testing.T, events []ledger.Event) string {
	t.Helper()
	text, err := json.Marshal(events)
	equal(t, "the error", err, nil)
	return string(text)
}
