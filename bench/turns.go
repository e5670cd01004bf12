package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// A turn is a number of rounds, each of which calls one tool once.
type turn struct {
	rounds int
	tool   string
}

func (t turn) String() string {
	if t.tool == writeTool {
		return fmt.Sprintf("%d writes", t.rounds)
	}
	return fmt.Sprintf("%d reads", t.rounds)
}

type turnsFlags struct {
	reads, writes []uint
	repeats       int
	peers         []string
	kit           string
	aiSDK         bool
	profile       string
}

func turnsCommand() *cobra.Command {
	var f turnsFlags
	cmd := &cobra.Command{
		Use:   "turns",
		Short: "Count the tool rounds a second in Waybill and in other agents",
		Example: `  bench turns --ai-sdk --kit ./kit
  bench turns --peer 'mine=/path/to/agent --model $MODEL --server "$SERVER" "$PROMPT"'
  bench turns --reads 2000 --writes 0 --repeats 1 --profile cpu.pprof`,
		Args: cobra.NoArgs,
		RunE: measure(func(s *scope, _ []string) { f.run(s) }),
	}
	flags := cmd.Flags()
	flags.UintSliceVar(&f.reads, "reads", []uint{100, 500}, "the `ROUNDS` of the turns that call a read-only tool, or 0 for none")
	flags.UintSliceVar(&f.writes, "writes", []uint{100}, "the `ROUNDS` of the turns that call a tool that is not safe to repeat, or 0 for none")
	flags.IntVar(&f.repeats, "repeats", 5, "how often each turn is run")
	flags.StringArrayVar(&f.peers, "peer", nil, "run another agent, given as `NAME=COMMAND`")
	flags.StringVar(&f.kit, "kit", "", "run the mark3labs/kit binary at `PATH`")
	flags.BoolVar(&f.aiSDK, "ai-sdk", false, "run a Vercel AI SDK loop")
	flags.StringVar(&f.profile, "profile", "", "write a CPU profile of Waybill's last turn to `FILE`")
	return cmd
}

func (f *turnsFlags) run(s *scope) {
	var delays samples
	agents := append([]*agent{waybillAgent(f.profile, &delays)}, f.peerAgents(s)...)
	turns := append(turnsOf(readTool, f.reads), turnsOf(writeTool, f.writes)...)
	for _, a := range agents {
		a.rates, a.peak = map[turn]samples{}, map[turn]samples{}
	}
	for repeat := range f.repeats {
		s.Logf("repeat %d of %d", repeat+1, f.repeats)
		for _, t := range turns {
			for _, a := range rotated(agents, repeat) {
				s.within(func(s *scope) { a.take(s, t) })
			}
		}
	}
	printAgents(agents, turns)
	printTable([][]string{
		{"ms", "median", "99th percentile", "events"},
		{"from commit to viewer, during those turns", fmt.Sprintf("%.2f", delays.median()), fmt.Sprintf("%.2f", delays.quantile(0.99)), number(float64(len(delays)))},
	})
}

func turnsOf(tool string, lengths []uint) (turns []turn) {
	for _, rounds := range lengths {
		if rounds > 0 {
			turns = append(turns, turn{int(rounds), tool})
		}
	}
	return turns
}

func (f *turnsFlags) peerAgents(s *scope) (peers []*agent) {
	if f.kit != "" {
		peers = append(peers, kitAgent(f.kit))
	}
	if f.aiSDK {
		peers = append(peers, aiSDKAgent())
	}
	for _, flag := range f.peers {
		peers = append(peers, otherAgent(s, flag))
	}
	return peers
}

// take runs one turn and adds its rate and peak memory to the agent's samples.
func (a *agent) take(s *scope, t turn) {
	model := serveModel(s, t)
	p, finish := a.start(s, model.url)
	model.agent <- p
	answer := finish()
	elapsed, peak, err := model.verdict()
	if err != nil {
		s.Fatalf("%s, %s: %v", a.name, t, err)
	}
	if !strings.Contains(answer, finalAnswer) {
		s.Fatalf("%s, %s: the answer is %q", a.name, t, answer)
	}
	a.rates[t], a.peak[t] = append(a.rates[t], float64(t.rounds)/elapsed.Seconds()), append(a.peak[t], peak)
}

func printAgents(agents []*agent, turns []turn) {
	rows := [][]string{{"rounds a second"}}
	for _, a := range agents {
		rows = append(rows, []string{a.name})
	}
	ratios := []string{"**Waybill over the best peer**"}
	for _, t := range turns {
		var rates []samples
		rows[0] = append(rows[0], t.String(), "peak MiB")
		for i, a := range agents {
			rows[i+1] = append(rows[i+1], a.rates[t].spread(), number(a.peak[t].median()))
			rates = append(rates, a.rates[t])
		}
		ratios = append(ratios, overBest(rates[0], rates[1:]), "")
	}
	if len(agents) > 1 {
		rows = append(rows, ratios)
	}
	printTable(rows)
}
