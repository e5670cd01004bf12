package e2e_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"waybill/internal/contract"
	"waybill/internal/ledger"
	"waybill/internal/model/scripted"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

const (
	routineCalls   = 1000
	routineServers = 6
	routineTools   = 2000
	routineWindow  = 150_000
	batchSize      = 10
	// slowEvery is odd, so that slow calls are reads and writes by turns.
	slowEvery  = 111
	largeCall  = 501
	largeSize  = 12_000_000
	summaryFmt = "The calls before number %d are done."
)

// A routine is a model that makes numbered calls in batches: the even ones writes,
// the odd ones reads. It learns how far it got from each request alone, as a real
// model must, so a history that lost anything makes it repeat a write.
type routine struct {
	// slow gets the number of each slow call, and summarizing a signal when the
	// first summary is asked for. That request is never answered.
	slow        chan int
	summarizing chan struct{}

	mu   sync.Mutex
	seen map[string]bool
	// fresh counts the distinct requests that extend no earlier one.
	fresh int
	page  string
}

// first reports whether this is the first time that it is asked about something.
func (m *routine) first(what ...any) bool {
	key := fmt.Sprint(what...)
	defer func() { m.seen[key] = true }()
	return !m.seen[key]
}

var (
	progress  = regexp.MustCompile(`calls before number (\d+)`)
	excerptID = regexp.MustCompile(`waybill_result with \{"id": ("\w+")`)
)

func nextCall(r *scripted.Request) (next int) {
	if match := progress.FindStringSubmatch(r.Messages[0].Text); match != nil {
		next, _ = strconv.Atoi(match[1])
	}
	for _, result := range r.AllResults() {
		var n int
		if _, err := fmt.Sscanf(result.Call.Arguments, `{"n":%d`, &n); err == nil {
			next = max(next, n+1)
		}
	}
	return next
}

func (m *routine) reply(r *scripted.Request) scripted.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !r.Extends && m.first("fresh", r.Replies(), r.Messages[0].Text) {
		m.fresh++
	}
	next := nextCall(r)
	outages := []scripted.Failure{scripted.Overloaded, scripted.Reset, scripted.RateLimited, scripted.OverloadedMidway}
	switch {
	case r.NoCalls && m.first("summary"):
		m.summarizing <- struct{}{}
		return scripted.Reply{Fail: scripted.Stall}
	case r.NoCalls:
		return scripted.Say(fmt.Sprintf(summaryFmt, next))
	case next%250 == 200 && m.first("outage", next):
		return scripted.Reply{Text: "Now I will", Fail: outages[next/250]}
	case next == routineCalls:
		return scripted.Say("The routine is done.")
	}
	for _, result := range r.Results() {
		if match := excerptID.FindStringSubmatch(result.Text); match != nil {
			return scripted.Use("waybill_result", fmt.Sprintf(`{"id":%s,"offset":%d}`, match[1], largeSize-1000))
		}
		if result.Call.Name == "waybill_result" {
			m.page = result.Text
		}
	}
	return findOrCall(r, m.batch(next))
}

func (m *routine) batch(from int) (calls []scripted.Call) {
	for n := from; n < from+batchSize; n++ {
		tool, size, hold := "write", 1000, ""
		if n%2 == 1 {
			tool = fmt.Sprint("filler_", n/200*70)
		}
		if n == largeCall {
			size = largeSize
		}
		if n > 0 && n%slowEvery == 0 {
			if hold = fmt.Sprint(n); m.first("slow", n) {
				m.slow <- n
			}
		}
		calls = append(calls, scripted.Call{Name: serverOf(n) + "__" + tool, Arguments: fmt.Sprintf(`{"n":%d,"size":%d,"hold":%q}`, n, size, hold)})
	}
	return calls
}

func serverOf(call int) string { return fmt.Sprint("server", call/2%routineServers) }

func TestRoutineOfAThousandCallsFinishesThroughOutagesKillsAndCompactions(t *testing.T) {
	forEachAPI(t, func(t *testing.T, model string) {
		m := &routine{slow: make(chan int, routineCalls), summarizing: make(chan struct{}, 1), seen: map[string]bool{}}
		provider, _, _ := strings.Cut(model, "/")
		w := newWorld(t, m.reply).with("model", model).with("providers", object{provider: object{"contextWindow": routineWindow}})
		w.model.Window, w.rewrites = routineWindow, true
		delete(w.servers, "crm")
		servers := map[string]*testserver.Server{}
		for i := range routineServers {
			servers[serverOf(2*i)] = w.addServer(serverOf(2*i), testserver.Options{Fillers: routineTools / routineServers, Legacy: i%2 == 0})
		}
		c := w.start().Ask("Run the routine.")
		kills := m.disrupt(w, c, servers)

		snapshot := c.Await(ledger.StatusIdle)
		equal(t, "the answer", snapshot.Answer(), "The routine is done.")
		calls := slices.DeleteFunc(snapshot.Calls, func(call contract.CallDetail) bool { return servers[call.Server] == nil })
		equal(t, "calls", len(calls), routineCalls)
		for name, server := range servers {
			agreeWithLog(t, slices.DeleteFunc(slices.Clone(calls), func(call contract.CallDetail) bool { return call.Server != name || call.Tool != "write" }), server)
		}
		for n := 1; n < routineCalls; n += 2 {
			equal(t, fmt.Sprint("the state of read ", n), calls[n].State, ledger.Answered)
		}
		equal(t, "whether the large result is whole", len(w.Do(w.NewRequest(http.MethodGet, "/api/calls/"+calls[largeCall].ID, nil)).Body) > largeSize, true)

		m.mu.Lock()
		defer m.mu.Unlock()
		contains(t, "the page that the model read", m.page, fmt.Sprintf("to %d of %[1]d", largeSize))
		compactions := len(bodies[*ledger.Compacted](c.Events()))
		equal(t, "whether it was compacted twice or more", compactions >= 2, true)
		equal(t, "requests that did not extend the last", m.fresh, compactions)
		t.Logf("%d requests, %d compactions, %d kills", w.model.Stats().Requests, compactions, kills)
	})
}

// disrupt kills the daemon during the first summary and during every other slow
// read and write, until the turn ends. It returns the number of kills.
func (m *routine) disrupt(w *world, c *harness.Conversation, servers map[string]*testserver.Server) (kills int) {
	for running := true; running; {
		harness.Eventually(w.t, "the routine to go on", func() bool {
			running = c.Status() == ledger.StatusRunning
			return !running || len(m.slow)+len(m.summarizing) > 0
		})
		select {
		case <-m.summarizing:
			w.Crash()
			kills++
		case n := <-m.slow:
			server := servers[serverOf(n)]
			harness.Eventually(w.t, fmt.Sprint("call ", n), func() bool {
				return slices.ContainsFunc(server.Log(testserver.Received, ""), func(r testserver.Record) bool {
					return strings.HasPrefix(string(r.Arguments), fmt.Sprintf(`{"n":%d,`, n))
				})
			})
			if n/slowEvery%4 >= 2 {
				w.Crash()
				kills++
			}
			server.Release(fmt.Sprint(n))
		default:
		}
	}
	return kills
}
