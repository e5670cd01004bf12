//go:build cluster

package cluster

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"waybill/internal/ledger"
	"waybill/internal/model/scripted"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

func TestTurnsOutliveNodesPostgresAndTemporal(t *testing.T) {
	t.Parallel()
	const conversations = 200
	var calm atomic.Bool
	s := newShop(t, func(r *scripted.Request) scripted.Reply {
		if calm.Load() && r.Replies() > 0 {
			return scripted.Say("Done")
		}
		// A model that takes its time leaves a small machine able to keep up.
		time.Sleep(2 * time.Second)
		return write(r)
	})
	s.script("up")
	ids, viewers := make([]string, conversations), make([]*harness.Viewer, conversations)
	for i := range ids {
		ids[i] = s.nodes[i%3].Ask(fmt.Sprint("conversation ", i)).ID
		viewers[i] = s.nodes[(i+1)%3].Conversation(ids[i]).View(0)
	}
	// Each step has the harness's whole patience, so only a standstill fails, and no slow machine.
	writes := func(more int) {
		const step = 20
		before := len(s.server.Log(testserver.Received, "write"))
		for n := step; n <= more; n += step {
			s.server.Await(testserver.Received, "write", before+n)
		}
	}

	writes(conversations)
	killedAt := time.Now()
	s.signal("node1", syscall.SIGKILL)
	writes(4 * conversations)
	frozenAt := time.Now()
	s.signal("node2", syscall.SIGSTOP)
	time.Sleep(30 * time.Second)
	s.signal("node2", syscall.SIGCONT)
	writes(conversations)
	s.restart("postgres")
	writes(conversations)
	s.restart("temporal")
	writes(conversations)
	calm.Store(true)

	ran := map[string]int{}
	var histories [][]ledger.Event
	for i, id := range ids {
		c := s.nodes[1+i%2].Conversation(id)
		if answer := c.Await(ledger.StatusIdle).Answer(); answer != "Done" {
			t.Errorf("%s ended with %q", id, answer)
		}
		histories = append(histories, c.Events())
		// A viewer fails the test on a gap or a repeat. One that lost its node moves on.
		for viewer := viewers[i]; int(viewer.Last.Seq()) < len(histories[i]); {
			if _, err := viewer.Next(); err != nil {
				viewer = c.View(viewer.Last)
			}
		}
	}
	for _, record := range s.server.Log(testserver.Received, "write") {
		ran[string(record.Arguments)]++
	}
	states := map[ledger.CallState]int{}
	for _, id := range ids {
		for _, call := range s.nodes[2].Conversation(id).Read().Calls {
			states[call.State]++
			if runs := ran[string(call.Arguments)]; runs > 1 || call.State == ledger.Answered && runs == 0 || call.State == ledger.Failed && runs > 0 || !call.State.Ended() {
				t.Errorf("the write %s is %s, and ran %d times", call.Arguments, call.State, runs)
			}
			delete(ran, string(call.Arguments))
		}
	}
	if refusals := s.model.Stats().Refusals; len(ran)+len(refusals) > 0 {
		t.Errorf("%d writes are not on record; the model refused %q", len(ran), refusals)
	}
	t.Logf("calls: %v; the last turn moved %v after the kill and %v after the freeze", states,
		slowestTakeover(t, histories, killedAt, frozenAt), slowestTakeover(t, histories, frozenAt, frozenAt.Add(30*time.Second)))
}

// slowestTakeover is how long after from the last turn changed hands, up to until.
func slowestTakeover(t testing.TB, histories [][]ledger.Event, from, until time.Time) (slowest time.Duration) {
	for _, events := range histories {
		for _, e := range events {
			if _, ok := e.Body.(*ledger.TurnClaimed); ok && e.At.After(from) && e.At.Before(until) {
				slowest = max(slowest, e.At.Sub(from))
				break
			}
		}
	}
	if slowest == 0 {
		t.Error("no turn changed hands")
	}
	return slowest.Round(100 * time.Millisecond)
}
