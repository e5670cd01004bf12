//go:build cluster

package cluster

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"waybill/internal/contract"
	"waybill/internal/ledger"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

// holdAlone makes a write outside any conversation, which waits at a gate.
func (s *shop) holdAlone(node *harness.Daemon, gate string) (id string) {
	var call contract.Created
	before := len(s.server.Log(testserver.Received, "write"))
	node.API(http.MethodPost, "/api/calls", harness.Object{"server": "shop", "tool": "write", "arguments": held(gate)}, &call)
	s.server.Await(testserver.Received, "write", before+1)
	return call.ID
}

// approve lets a turn go on from the call that it waits with, and waits for its end.
func approve(node *harness.Daemon, call ledger.Call) {
	node.Decide(call.ID, true)
	node.Conversation(call.Conversation).View(0).Until(&ledger.TurnEnded{})
}

func TestWorkGoesOnFromTheLedgerAlone(t *testing.T) {
	t.Parallel()
	s := newShop(t, obey)
	node := s.nodes[0]
	s.start("postgres", "temporal", "node1")

	t.Log("a node dies, and Temporal forgets all that it knew")
	waiting, write := node.Ask("count {}").AwaitCall(ledger.AwaitingApproval), s.holdAlone(node, "never")
	s.signal("node1", syscall.SIGKILL)
	s.script("stop", "temporal")
	files, _ := filepath.Glob(filepath.Join(s.folder, "temporal.db*"))
	for _, file := range files {
		must(t, os.Remove(file))
	}
	s.start("temporal", "node1")
	approve(node, waiting)
	if state := node.AwaitEnd(write).State; state != ledger.Unknown {
		t.Errorf("the write is %s", state)
	}

	t.Log("a backup is restored beside the workflows of its original")
	waiting = node.Ask("count {}").AwaitCall(ledger.AwaitingApproval)
	s.signal("node1", syscall.SIGKILL)
	restored, backup := s.ownNode("WAYBILL_DATABASE="+s.databaseURL(s.newSchema())), filepath.Join(t.TempDir(), "backup")
	for _, args := range [][]string{{"backup", "--database", s.databaseURL("public"), backup}, {"restore", "--resume", backup}} {
		if out := restored.Run(args...); out.Code != 0 {
			t.Fatal(out.Stderr)
		}
	}
	restored.Start()
	approve(restored, waiting)
	if runs := len(s.server.Log(testserver.Received, "count")); runs != 2 {
		t.Errorf("two calls ran %d times", runs)
	}
}

func TestANodeStopsThoughItsDatabaseIsAway(t *testing.T) {
	t.Parallel()
	s := newShop(t, obey)
	s.start("postgres", "temporal")
	node := s.ownNode()
	node.Start()
	s.holdAlone(node, "away")
	s.script("stop", "postgres")
	s.server.Release("away")
	node.Stop() // It fails the test if the node does not end.
}
