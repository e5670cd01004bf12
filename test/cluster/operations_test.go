//go:build cluster

package cluster

import (
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"waybill/internal/ledger"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

func TestALedgerMovesToAClusterThatSaysWhenItIsReady(t *testing.T) {
	t.Parallel()
	s := newShop(t, obey)
	node, backup := s.nodes[0], filepath.Join(t.TempDir(), "move.backup")
	run := func(code int, args ...string) string {
		t.Helper()
		out := node.Run(args...)
		if out.Code != code {
			t.Fatalf("waybill %v exited with %d: %s", args, out.Code, out.Stderr)
		}
		return out.Stderr
	}

	config, err := os.ReadFile(node.ConfigFile)
	must(t, err)
	alone := harness.Prepare(t, harness.Options{Config: string(config)})
	alone.Env, alone.Token = node.Env, node.Token
	alone.Start()
	finished, waiting := alone.Ask(`echo {"n":9007199254740993}`), alone.Ask("count {}")
	snapshot, call := finished.Await(ledger.StatusIdle), waiting.AwaitCall(ledger.AwaitingApproval)
	events := finished.Events()
	alone.Stop()

	s.start("postgres")
	database := "--database=" + s.databaseURL("public")
	run(0, "backup", "--data", alone.Data, backup)
	run(0, "restore", "--resume", database, backup)
	s.start("temporal", "node1")
	if moved := node.Conversation(finished.ID); !reflect.DeepEqual(moved.Events(), events) || !reflect.DeepEqual(moved.Read(), snapshot) {
		t.Errorf("the conversation was %+v\nand is %+v", snapshot, moved.Read())
	}
	approve(node, call)
	if runs := len(s.server.Log(testserver.Received, "count")); runs != 1 {
		t.Errorf("the call that waited ran %d times", runs)
	}
	run(0, "verify", database)
	if refusal := run(1, "restore", database, backup); !strings.Contains(refusal, "nodes-running") {
		t.Errorf("a restore under a node gave %s", refusal)
	}
	back := t.TempDir()
	run(0, "backup", database, backup+"2")
	run(0, "restore", "--data", back, backup+"2")
	run(0, "verify", "--data", back)

	temporalMayNeedTLSAndAKey(s)

	answers := func(path string, status int) {
		harness.Eventually(t, path+" to answer "+http.StatusText(status), func() bool {
			return node.Do(node.NewRequest(http.MethodGet, path, nil)).Status == status
		})
	}
	for _, name := range []string{"postgres", "temporal"} {
		answers("/readyz", http.StatusOK)
		s.script("stop", name)
		answers("/readyz", http.StatusServiceUnavailable)
		answers("/healthz", http.StatusOK)
		s.start(name)
	}
	answers("/readyz", http.StatusOK)
}
