//go:build cluster

package cluster

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/ledger/postgres"
	"waybill/internal/ledger/storetest"
	"waybill/test/harness"
)

func openStore(t testing.TB, url string) *postgres.Store {
	store, err := postgres.Open(t.Context(), url, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestLedgerOnPostgres(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{})
	r.start("postgres")
	said := ledger.Event{Body: &ledger.MessageReceived{Text: "hello"}}

	storetest.Run(t, func(t *testing.T) func() ledger.Store {
		url := r.databaseURL(r.newSchema())
		return func() ledger.Store { return openStore(t, url) }
	})

	t.Run("NodesThatStartTogetherMigrateOnce", func(t *testing.T) {
		url := r.databaseURL(r.newSchema())
		var nodes sync.WaitGroup
		for range 4 {
			nodes.Go(func() {
				store, err := postgres.Open(t.Context(), url, slog.New(slog.DiscardHandler))
				if err == nil {
					err = store.Close()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		nodes.Wait()
	})

	t.Run("AWatcherWakesEvenIfTheHintIsLost", func(t *testing.T) {
		schema, id := r.newSchema(), ledger.NewConversationID()
		changed, stop := openStore(t, r.databaseURL(schema)).Watch(id)
		defer stop()
		execute(t, r.database(schema), `INSERT INTO streams VALUES ($1, 1)`, id)
		<-changed
	})

	t.Run("ACommitWhoseReplyIsLostCountsOnce", func(t *testing.T) {
		name, id := r.newSchema(), ledger.NewConversationID()
		var cut atomic.Bool
		proxy := cuttingProxy(t, filepath.Join(r.folder, ".s.PGSQL.5432"), id, &cut)
		store := openStore(t, "postgres://waybill@"+proxy+"/postgres?sslmode=disable&search_path="+name)
		must(t, store.Append(t.Context(), id, 0, said))
		if events := countEvents(t, store, id); events != 1 || !cut.Load() {
			t.Errorf("%d events were stored; the reply was cut: %t", events, cut.Load())
		}
	})

	t.Run("AnAppendThatIsGivenUpSaysWhetherItWasCommitted", func(t *testing.T) {
		schema, first, second := r.newSchema(), ledger.NewConversationID(), ledger.NewConversationID()
		store, db := openStore(t, r.databaseURL(schema)+"&lock_timeout=1"), r.database(schema)
		blocker, err := db.Begin()
		must(t, err)
		_, err = blocker.Exec(`LOCK streams`)
		must(t, err)
		ctx, giveUp := context.WithCancel(t.Context())
		underWay := make(chan error)
		go func() { underWay <- store.Append(ctx, first, 0, said) }()
		harness.Eventually(t, "the first commit to be held up", func() (waits bool) {
			must(t, db.QueryRow(`SELECT count(*) > 0 FROM pg_locks WHERE NOT granted`).Scan(&waits))
			return waits
		})
		giveUp()
		brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if err := store.Append(brief, second, 0, said); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the commit that waited its turn gave %v", err)
		}
		must(t, blocker.Rollback())
		must(t, <-underWay)
		must(t, store.Append(t.Context(), first, 1, said))
		if events := countEvents(t, store, second); events > 0 {
			t.Error("the commit that was withdrawn was made")
		}
	})

	t.Run("CommitsReachTheDiskWhateverTheDatabasesDefault", func(t *testing.T) {
		schema := r.newSchema()
		store := openStore(t, r.databaseURL(schema)+"&synchronous_commit=off")
		execute(t, r.database(schema), `ALTER TABLE events ADD CHECK (current_setting('synchronous_commit') = 'on')`)
		must(t, store.Append(t.Context(), ledger.NewConversationID(), 0, said))
	})

	t.Run("ADatabaseThatOnlyReadsIsNotUsed", func(t *testing.T) {
		url := r.databaseURL(r.newSchema())
		must(t, openStore(t, url).Close())
		if _, err := postgres.Open(t.Context(), url+"&default_transaction_read_only=on", slog.New(slog.DiscardHandler)); !fault.Is(err, "database-unusable") {
			t.Errorf("opening it gave %v", err)
		}
	})

	t.Run("AnErasureThatFailsLeavesTheStreamWhole", func(t *testing.T) {
		schema, id := r.newSchema(), ledger.NewConversationID()
		store := openStore(t, r.databaseURL(schema))
		must(t, store.Append(t.Context(), id, 0, said))
		execute(t, r.database(schema), `CREATE TABLE pins (id text COLLATE "C" REFERENCES conversations); INSERT INTO pins SELECT id FROM conversations`)
		if store.Erase(t.Context(), id) == nil {
			t.Error("the erasure did not fail")
		}
		must(t, store.Append(t.Context(), id, 1, said))
	})

	t.Run("ANameThatPostgresRefusesIsStillRecorded", func(t *testing.T) {
		store, id, tool := openStore(t, r.databaseURL(r.newSchema())), ledger.NewCallID(), "a\x00b"+strings.Repeat(ledger.NewCallID(), 1000)
		must(t, store.Append(t.Context(), id, 0, ledger.Event{Call: id, Body: &ledger.CallReceived{Tool: tool, State: ledger.Queued}}))
		if calls, err := store.Calls(t.Context(), ledger.CallFilter{Tool: tool}); err != nil || len(calls) != 1 || calls[0].Tool != tool {
			t.Errorf("found %d calls, error %v", len(calls), err)
		}
	})
}

func countEvents(t *testing.T, log ledger.Log, stream string) (n int) {
	for _, err := range log.Since(t.Context(), stream, 0) {
		must(t, err)
		n++
	}
	return n
}

// cuttingProxy hangs up, once, in the place of the first reply that holds text.
func cuttingProxy(t *testing.T, socket, text string, cut *atomic.Bool) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("unix", socket)
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		for buffer := make([]byte, 64<<10); ; {
			n, err := server.Read(buffer)
			if err != nil || strings.Contains(string(buffer[:n]), text) && !cut.Swap(true) {
				return
			}
			_, _ = client.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}
