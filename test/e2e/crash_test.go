package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"waybill/internal/contract"
	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/model/scripted"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

var seed = flag.Uint64("seed", 1, "chooses the moments at which the daemon is killed")

func TestNoWriteRunsTwiceThroughADozenRandomKills(t *testing.T) {
	const conversations, writes, kills = 10, 30, 12
	// The model needs a permit for each reply, so the work cannot outrun the kills.
	permits := make(chan struct{})
	w := newWorld(t, func(r *scripted.Request) scripted.Reply {
		held(r, permits)
		if done := len(r.AllResults()); done < writes {
			name, _, _ := strings.Cut(r.Messages[0].Text, "\n")
			return scripted.Reply{Thinking: "Next.", Calls: []scripted.Call{{Name: "crm__write", Arguments: fmt.Sprintf(`{"text":"%s, write %d"}`, name, done)}}}
		}
		return scripted.Say("Finished.")
	}).start()
	var all []*harness.Conversation
	for i := range conversations {
		all = append(all, w.Ask(fmt.Sprint("conversation ", i)))
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	for range kills {
		for range 1 + random.IntN(conversations*writes/kills) {
			select {
			case permits <- struct{}{}:
			case <-time.After(harness.Patience):
				t.Fatal("no conversation went on")
			}
		}
		time.Sleep(time.Duration(random.Int64N(int64(2 * time.Millisecond)))) // This picks the moment; it waits for nothing.
		w.Crash()
	}
	close(permits)

	var calls []contract.CallDetail
	for _, c := range all {
		snapshot := c.Await(ledger.StatusIdle)
		equal(t, "the answer", snapshot.Answer(), "Finished.")
		equal(t, "calls", len(snapshot.Calls), writes)
		calls = append(calls, snapshot.Calls...)
	}
	t.Logf("seed %d: %v", *seed, agreeWithLog(t, calls, w.crm))
}

// agreeWithLog requires that the server got each of these writes at most once and
// no others, and that each state is true. It returns how many ended in each way.
func agreeWithLog(t *testing.T, writes []contract.CallDetail, server *testserver.Server) map[string]int {
	t.Helper()
	tally := func(stage testserver.Stage) map[string]int {
		times := map[string]int{}
		for _, record := range server.Log(stage, "write") {
			times[string(record.Arguments)]++
		}
		return times
	}
	received, finished, ends := tally(testserver.Received), tally(testserver.Finished), map[string]int{}
	for _, call := range writes {
		key := string(call.Arguments)
		switch got := received[key]; {
		case call.State == ledger.Answered && got == 1 && finished[key] == 1, call.State == ledger.Unknown && got <= 1:
			ends[fmt.Sprintf("%s and received %d times", call.State, got)]++
		default:
			t.Errorf("write %s is %s (%v), but the server received it %d times and finished it %d times", key, call.State, call.Fault, got, finished[key])
		}
		delete(received, key)
	}
	if len(received) > 0 {
		t.Errorf("the server got writes that are not on record: %v", received)
	}
	return ends
}

func TestEveryCallGetsOneTrueResultWhenTheDaemonEndsInMidCall(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*world){
		"killed":      func(w *world) { w.Kill() },
		"interrupted": func(w *world) { equal(w.t, "the exit code", w.Stop(), 0) },
	} {
		t.Run(name, func(t *testing.T) {
			forEachAPI(t, func(t *testing.T, model string) {
				w := newWorld(t, obey).with("model", model).start()
				c := w.Ask("crm__count {}\ncrm__write {\"hold\":\"down\"}\ncrm__read {\"hold\":\"down\"}")
				c.AwaitCall(ledger.Answered)
				w.crm.Await(testserver.Received, "", 3)
				end(w)
				w.crm.Release("down")
				w.Start()

				contains(t, "what the model was told", c.Await(ledger.StatusIdle).Answer(), "1\nThe outcome is unknown", "party: waybill", "\nok")
				blames(t, statesAre(t, c, ledger.Answered, ledger.Unknown, ledger.Answered)[1].Fault, fault.Waybill, "interrupted")
				ran(t, w.crm, "count", 1)
				ran(t, w.crm, "write", 1)
				ran(t, w.crm, "read", 2)
			})
		})
	}
}

func TestReadThatKeepsKillingItsServerIsSentAtMostTwiceMore(t *testing.T) {
	w := newWorld(t, obey).start()
	c := w.Ask(`crm__read {"crash":true}`)
	contains(t, "what the model was told", c.Await(ledger.StatusIdle).Answer(), "exit status 3", "crashing as told")
	blames(t, statesAre(t, c, ledger.Unknown)[0].Fault, fault.Server, "server-exited")
	ran(t, w.crm, "read", 3)
	equal(t, "the next answer", w.answer("crm__write {}"), "ok")
}

func TestMessageSentAgainAfterACrashCountsOnce(t *testing.T) {
	w := newWorld(t, obey).start()
	c := w.NewConversation()
	send := func() string {
		request := w.NewRequest(http.MethodPost, c.Path()+"/messages", object{"text": "Hello."})
		request.Header.Set("Idempotency-Key", "the same")
		response := w.Do(request)
		equal(t, "the status", response.Status, http.StatusAccepted)
		return string(response.Body)
	}
	first := send()
	w.Crash()
	equal(t, "the first message", c.Read().Messages[0].Text, "Hello.")
	equal(t, "the second reply", send(), first)
	equal(t, "messages", len(c.Await(ledger.StatusIdle).Messages), 2)
}
