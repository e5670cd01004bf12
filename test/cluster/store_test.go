//go:build cluster

package cluster

import (
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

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
	r := newRig(t, harness.Options{})
	r.script("start", "postgres")
	admin, err := sql.Open("pgx", r.databaseURL("public"))
	must(t, err)
	defer admin.Close()
	var schemas int
	fresh := func(t *testing.T) (name string) {
		schemas++
		name = fmt.Sprint("ledger", schemas)
		_, err := admin.Exec("CREATE SCHEMA " + name)
		must(t, err)
		return name
	}
	said := ledger.Event{Body: &ledger.MessageReceived{Text: "hello"}}

	storetest.Run(t, func(t *testing.T) func() ledger.Store {
		url := r.databaseURL(fresh(t))
		return func() ledger.Store { return openStore(t, url) }
	})

	t.Run("NodesThatStartTogetherMigrateOnce", func(t *testing.T) {
		url := r.databaseURL(fresh(t))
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
		url, id := r.databaseURL(fresh(t)), ledger.NewConversationID()
		changed, stop := openStore(t, url).Watch(id)
		defer stop()
		silent, err := sql.Open("pgx", url)
		must(t, err)
		defer silent.Close()
		_, err = silent.Exec(`INSERT INTO streams VALUES ($1, 1)`, id)
		must(t, err)
		<-changed
	})

	t.Run("ACommitWhoseReplyIsLostCountsOnce", func(t *testing.T) {
		name, id := fresh(t), ledger.NewConversationID()
		var cut atomic.Bool
		proxy := cuttingProxy(t, filepath.Join(r.folder, ".s.PGSQL.5432"), id, &cut)
		store := openStore(t, "postgres://waybill@"+proxy+"/postgres?sslmode=disable&search_path="+name)
		must(t, store.Append(t.Context(), id, 0, said))
		var events int
		for _, err := range store.Since(t.Context(), id, 0) {
			must(t, err)
			events++
		}
		if events != 1 || !cut.Load() {
			t.Errorf("%d events were stored; the reply was cut: %t", events, cut.Load())
		}
	})

	t.Run("ANameThatPostgresRefusesIsStillRecorded", func(t *testing.T) {
		store, id, tool := openStore(t, r.databaseURL(fresh(t))), ledger.NewCallID(), "a\x00b"+strings.Repeat(ledger.NewCallID(), 1000)
		must(t, store.Append(t.Context(), id, 0, ledger.Event{Call: id, Body: &ledger.CallReceived{Tool: tool, State: ledger.Queued}}))
		if calls, err := store.Calls(t.Context(), ledger.CallFilter{Tool: tool}); err != nil || len(calls) != 1 || calls[0].Tool != tool {
			t.Errorf("found %d calls, error %v", len(calls), err)
		}
	})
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
