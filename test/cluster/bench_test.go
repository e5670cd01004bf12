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

// BenchmarkRounds runs 50 turns at once, each of 20 writes, with an instant model.
func BenchmarkRounds(b *testing.B) {
	const conversations, rounds = 50, 20
	for _, nodes := range []int{1, 3} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			s := newShop(b, func(r *scripted.Request) scripted.Reply {
				if r.Replies() == rounds {
					return scripted.Say("Done")
				}
				return write(r)
			})
			s.start([]string{"postgres", "temporal", "node1", "node2", "node3"}[:2+nodes]...)
			for b.Loop() {
				var turns []*harness.Conversation
				for i := range conversations {
					turns = append(turns, s.nodes[i%nodes].Ask(fmt.Sprint("conversation ", i)))
				}
				for _, c := range turns {
					c.Await(ledger.StatusIdle)
				}
			}
			calls := float64(b.N * conversations * rounds)
			var commits, transactions, size float64
			must(b, s.database("public").QueryRow(`SELECT count(DISTINCT commit), count(DISTINCT xmin::text), pg_total_relation_size('events') + pg_total_relation_size('calls') FROM events`).
				Scan(&commits, &transactions, &size))
			b.ReportMetric(calls/b.Elapsed().Seconds(), "rounds/s")
			b.ReportMetric(commits/calls, "commits/call")
			b.ReportMetric(transactions/calls, "transactions/call")
			b.ReportMetric(size/calls, "stored-B/call")
		})
	}
}

// BenchmarkTakeover times how long 200 turns need to be moving again once a node is
// lost: one of three, or the only one, which is then started again.
func BenchmarkTakeover(b *testing.B) {
	const conversations = 200
	for _, row := range []struct {
		name   string
		nodes  int
		signal syscall.Signal
	}{{"restart", 1, syscall.SIGKILL}, {"kill", 3, syscall.SIGKILL}, {"freeze", 3, syscall.SIGSTOP}} {
		b.Run(fmt.Sprintf("%s/nodes=%d", row.name, row.nodes), func(b *testing.B) {
			var lost atomic.Bool
			s := newShop(b, func(r *scripted.Request) scripted.Reply {
				if lost.Load() {
					return scripted.Say("Done")
				}
				return scripted.Use("shop__read", `{"hold":"gate"}`)
			})
			s.start([]string{"postgres", "temporal", "node1", "node2", "node3"}[:2+row.nodes]...)
			var ids []string
			for i := range conversations {
				ids = append(ids, s.nodes[i%row.nodes].Ask("Wait").ID)
			}
			s.server.Await(testserver.Received, "read", conversations)
			lostAt := time.Now()
			lost.Store(true)
			if s.signal("node1", row.signal); row.nodes == 1 {
				s.restart("node1")
			}
			s.server.Release("gate")
			var histories [][]ledger.Event
			for _, id := range ids {
				c := s.nodes[row.nodes-1].Conversation(id)
				c.Await(ledger.StatusIdle)
				histories = append(histories, c.Events())
			}
			b.ReportMetric(slowestTakeover(b, histories, lostAt, time.Now()).Seconds(), "s-to-last-turn")
			b.ReportMetric(0, "ns/op")
		})
	}
}
