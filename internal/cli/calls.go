package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/contract"
	"waybill/internal/ledger"
)

func callsCommand(a *app) *cobra.Command {
	var query contract.CallQuery
	cmd := listCommand(a, "calls", "List the calls of all doors, and show how far each got", contract.ListCalls, &query, func(list contract.CallList) {
		slices.Reverse(list.Calls)
		a.sayIfMore(list.More)
		a.table("No such call has arrived.", "ID RECEIVED FROM TOOL STATE TOOK FAULT", rows(list.Calls, callRow))
	})
	flags := cmd.Flags()
	flags.StringVarP(&query.Conversation, "conversation", "c", "", "only those of the conversation with this `ID`")
	flags.StringVar(&query.Server, "server", "", "only those to the server with this `NAME`")
	flags.StringVar(&query.Tool, "tool", "", "only those of the tool with this `NAME`")
	flags.StringVar((*string)(&query.Door), "door", "", "only those through this `DOOR`: chat, gateway, connector or manual")
	states := flags.StringSlice("state", nil, "only those in these `STATES`, such as failed,unknown")
	since := flags.Duration("since", 0, "only those of the last `DURATION`, such as 1h")
	flags.IntVarP(&query.Limit, "limit", "n", 20, "list the newest `N`")
	follow := flags.BoolP("follow", "f", false, "go on to show each call as it arrives and as its state changes")
	_ = cmd.RegisterFlagCompletionFunc("conversation", a.completeConversations)
	_ = cmd.RegisterFlagCompletionFunc("server", a.completeServers)

	list := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if query.State = words[ledger.CallState](*states); *since > 0 {
			query.Since = time.Now().Add(-*since)
		}
		if !*follow {
			return list(cmd, args)
		}
		asJSON, _ := flags.GetBool("json")
		return (&callFeed{app: a, query: query, json: asJSON, shown: map[string]ledger.CallState{}}).run(cmd.Context())
	}
	cmd.AddCommand(showCallCommand(a), cancelCommand(a), rerunCommand(a))
	return cmd
}

func callRow(call ledger.Call) []any {
	state, blame := string(call.State), ""
	if call.IsError {
		state += " (error)"
	}
	if call.Fault != nil {
		blame = string(call.Fault.Party) + ": " + call.Fault.Code
	}
	from := show.Line(cmp.Or(call.Client, string(call.Door)), 24)
	return []any{call.ID, show.Time(call.ReceivedAt), from, show.Tool(call), show.StateStyle(call).Of("%s", state), show.Took(call), blame}
}

// feedMemory bounds the calls whose state a feed remembers.
const feedMemory = 10_000

// A callFeed prints a line whenever a call that fits its query is in a new state.
type callFeed struct {
	*app
	query contract.CallQuery
	json  bool
	shown map[string]ledger.CallState
}

func (f *callFeed) run(ctx context.Context) error {
	c, err := f.connect(ctx)
	if err != nil {
		return err
	}
	// The first listing also has the daemon check the query.
	began := time.Now()
	if _, err := f.list(ctx, c); err != nil {
		return err
	}
	f.err.Println(show.Dim.Of("Following calls. Ctrl-C ends this, and no call."))
	f.query.Since, f.query.Limit = began, 1000
	for update, err := range c.Changes(ctx) {
		if err == nil && update.Reset {
			var more bool
			if more, err = f.list(ctx, c); more {
				f.err.Println(show.Dim.Of("Calls come faster than they can be shown, so some were skipped."))
			}
		}
		if err != nil {
			return err
		}
		f.print(update.Calls)
	}
	return nil
}

func (f *callFeed) list(ctx context.Context, c *client.Client) (more bool, _ error) {
	list, err := client.Do(ctx, c, contract.ListCalls, f.query)
	skipped := list.More && f.shown[list.Calls[len(list.Calls)-1].ID] == ""
	f.print(list.Calls)
	return skipped, err
}

// print takes calls newest first.
func (f *callFeed) print(calls []ledger.Call) {
	for _, call := range slices.Backward(calls) {
		if !f.wants(call) || f.shown[call.ID] == call.State {
			continue
		}
		if len(f.shown) == feedMemory {
			clear(f.shown)
		}
		if f.shown[call.ID] = call.State; f.json {
			_ = f.out.JSONLine(call)
			continue
		}
		var line []any
		for _, cell := range callRow(call) {
			if cell != "" {
				line = append(line, "  ", cell)
			}
		}
		f.out.Println(line[1:]...)
	}
}

func (f *callFeed) wants(call ledger.Call) bool {
	q := f.query
	fits := func(want, have string) bool { return want == "" || want == have }
	return fits(q.Conversation, call.Conversation) && fits(q.Server, call.Server) && fits(q.Tool, call.Tool) &&
		fits(string(q.Door), string(call.Door)) && (q.State == nil || slices.Contains(q.State, call.State))
}

func cancelCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "cancel CALL",
		Short:             "Cancel a call",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeCalls(ledger.OpenStates...),
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) error {
			return a.newAttendant(c).cancel(cmd.Context(), args[0])
		}),
	}
}

// cancel says how the call ended, which may be with an answer that came first.
func (t *attendant) cancel(ctx context.Context, id string) error {
	_, err := client.Do(ctx, t.client, contract.CancelCall.At(id), none{})
	var call contract.CallDetail
	for seq := ledger.Seq(0); err == nil; {
		if call, seq, err = t.read(ctx, id, seq); err == nil && call.State.Ended() {
			t.err.Println(id, " is ", show.Verdict(call.Call), ".")
			break
		}
	}
	return err
}
