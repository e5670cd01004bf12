package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"waybill/internal/contract"
	"waybill/test/harness"
)

// page is the length of a list that the API gives by default.
const page = 100

type storeFlags struct {
	seed
	repeats int
	data    string
	browser bool
	profile string
}

func storeCommand() *cobra.Command {
	var f storeFlags
	cmd := &cobra.Command{
		Use:   "store",
		Short: "Time the daemon, its API and its commands on a large ledger",
		Args:  cobra.NoArgs,
		RunE:  measure(func(s *scope, _ []string) { f.run(s) }),
	}
	flags := cmd.Flags()
	f.addFlags(flags)
	flags.IntVar(&f.repeats, "repeats", 9, "how often each thing is timed")
	flags.StringVar(&f.data, "data", "", "use the `DIR` that the seed command filled, with the same sizes, instead of seeding")
	flags.BoolVar(&f.browser, "browser", false, "also time the web app in Chromium")
	flags.StringVar(&f.profile, "profile", "", "write a CPU profile of the daemon's answers to `FILE`")
	return cmd
}

// A probe is something to time. It returns false for a wrong answer.
type probe struct {
	name string
	run  func() (right bool)
}

func (f *storeFlags) run(s *scope) {
	if f.calls < 50*page || f.messages < 2*page {
		s.Fatalf("it takes at least %d calls and %d messages to fill the pages that are timed", 50*page, 2*page)
	}
	if f.data == "" {
		f.data = s.TempDir()
		f.fill(s, f.data)
	}
	options := harness.Options{Config: harness.Object{"model": "anthropic/" + modelName}, Env: modelEnv(serveTalkingModel(s)), Data: absolute(s, f.data)}
	d := serveWaybill(s, options, f.profile)
	rows := [][]string{{"ms", "first", "median"}}
	rows = append(rows, f.time(s, probe{"start the daemon after `kill -9`", func() bool { d.Crash(); return true }})...)
	idle := pids{d.PID()}.residentMiB()
	var conversations contract.ConversationList
	d.API(http.MethodGet, "/api/conversations?limit=1", nil, &conversations)
	if len(conversations.Conversations) == 0 || conversations.Conversations[0].Title != longTitle {
		s.Fatalf("%s is not as `bench seed` left it: %q is not its newest conversation", f.data, longTitle)
	}
	long := conversations.Conversations[0].ID
	rows = append(rows, f.time(s, append(f.routes(d, long), commands(d, long)...)...)...)
	printTable(rows)
	printTable([][]string{
		{"MiB", ""},
		{"the daemon when idle", number(idle)},
		{"the daemon's peak during all of the above", number(pids{d.PID()}.peakMiB())},
	})
	if f.browser {
		measureBrowser(s, d, long)
	}
}

// time runs the probes in turn, again and again. The first run of each is also
// shown apart, since it finds nothing in the daemon's caches.
func (f *storeFlags) time(s *scope, probes ...probe) (rows [][]string) {
	times := make([]samples, len(probes))
	for range max(f.repeats, 1) {
		for i, p := range probes {
			start := time.Now()
			right := p.run()
			times[i] = append(times[i], milliseconds(time.Since(start)))
			if !right {
				s.Fatalf("%s: the answer is wrong", p.name)
			}
		}
	}
	for i, p := range probes {
		rows = append(rows, []string{p.name, number(times[i][0]), number(times[i].median())})
	}
	return rows
}

// route is a probe that gets a path and decodes the answer, as any client must.
func route[Reply any](d *harness.Daemon, name, path string, right func(Reply) bool) probe {
	return probe{name, func() bool {
		var reply Reply
		response := d.Do(d.NewRequest(http.MethodGet, path, nil))
		return response.Status == http.StatusOK && json.Unmarshal(response.Body, &reply) == nil && right(reply)
	}}
}

func (f *storeFlags) routes(d *harness.Daemon, long string) []probe {
	calls := func(name, query string, want int) probe {
		return route(d, name, "/api/calls?"+query, func(list contract.CallList) bool { return len(list.Calls) == want })
	}
	search := func(name, words string, want int) probe {
		return route(d, name, "/api/search?q="+words, func(list contract.MatchList) bool { return len(list.Matches) == want })
	}
	messages := func(name, query string, want int) probe {
		return route(d, name, "/api/conversations/"+long+query, func(c contract.Snapshot) bool { return len(c.Messages) >= want })
	}
	var oldest contract.CallList
	d.API(http.MethodGet, "/api/calls?server="+rareServer, nil, &oldest)
	return []probe{
		calls("list the newest calls", "", page),
		calls("… of one tool", "server=crm&tool=update", page),
		calls("… of a server with one old call", "server="+rareServer, 1),
		calls("… of that server and a common tool", "tool=search&server="+rareServer, 1),
		calls("… of a tool that was never called", "tool=none", 0),
		calls("… through a door that was never used", "door=connector", 0),
		calls("… whose outcome is unknown", "door=gateway&state=unknown", min(page, (f.calls+499)/1000)),
		calls("… that await approval", "state=awaiting_approval", 0),
		route(d, "read the oldest call's trail", "/api/calls/"+oldest.Calls[0].ID, func(trail contract.Trail) bool { return len(trail.Events) == 4 }),
		route(d, "sum up latency and faults", "/api/stats?since=2000-01-01T00:00:00Z", func(stats contract.Stats) bool { return len(stats.Servers) >= len(seedServers) }),
		route(d, "list conversations", "/api/conversations", func(list contract.ConversationList) bool {
			return len(list.Conversations) == min(page, f.conversations+1)
		}),
		search("search for a rare word", rareWord, 1),
		search("search for two common words", "invoice+ord", page),
		messages("open the long conversation at its end", fmt.Sprint("?last=", page), page),
		messages("read all of the long conversation", "", f.messages-1),
	}
}

func commands(d *harness.Daemon, long string) []probe {
	command := func(want string, args ...string) probe {
		return probe{"`waybill " + strings.Join(args, " ") + "`", func() bool {
			output := d.Run(args...)
			return output.Code == 0 && strings.Contains(output.Stdout, want)
		}}
	}
	return []probe{
		command("waybill", "--help"),
		command("answered", "calls"),
		command(long, "conversations"),
	}
}
