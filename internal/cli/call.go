package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/contract"
	"waybill/internal/ledger"
)

func callCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call SERVER TOOL [JSON]",
		Short: "Call a tool and print its result",
		Long: `Call a tool and print its result. JSON holds the arguments; "-" reads them from stdin.
The call is recorded like any other, and Ctrl-C cancels it. The exit code is 0 only
for an answer that is not an error.`,
		Example:           `  waybill call files read_text_file '{"path": "notes.md"}'`,
		Args:              cobra.RangeArgs(2, 3),
		ValidArgsFunction: a.completeTools,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		call := contract.NewCall{Server: args[0], Tool: args[1]}
		if len(args) == 3 {
			if call.Arguments, err = objectArgument(args[2]); err != nil {
				return err
			}
		}
		created, err := client.Do(cmd.Context(), c, contract.StartCall, call)
		if err != nil {
			return err
		}
		return a.newAttendant(c).collect(cmd.Context(), created.ID, *asJSON)
	})
	return cmd
}

func rerunCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "rerun CALL",
		Short:             "Make an ended call again, on purpose, and print its result",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeCalls(),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) error {
		created, err := client.Do(cmd.Context(), c, contract.RerunCall.At(args[0]), none{})
		if err != nil {
			return err
		}
		return a.newAttendant(c).collect(cmd.Context(), created.ID, *asJSON)
	})
	return cmd
}

// cancelTime is how long Ctrl-C waits to hear how the call ended.
const cancelTime = 5 * time.Second

// collect waits for a call to end, and prints its outcome.
func (t *attendant) collect(ctx context.Context, id string, asJSON bool) error {
	call, err := t.await(ctx, id)
	if ctx.Err() != nil {
		ctx, stop := context.WithTimeout(context.Background(), cancelTime)
		defer stop()
		if err := t.cancel(ctx, id); err != nil {
			t.err.Println("The call may still be running. See: waybill calls show ", id)
		}
		return exitInterrupted
	}
	switch {
	case err != nil:
		return err
	case call.State != ledger.Answered:
		t.err.Println(id, " is ", show.Verdict(call.Call), ".")
		return call.Fault
	case asJSON:
		err = t.out.JSON(call.Result)
	default:
		t.out.Println(strings.TrimSuffix(show.Result(call), "\n"))
	}
	if err == nil && call.IsError {
		return exitFailed
	}
	return err
}

func (t *attendant) await(ctx context.Context, id string) (call contract.CallDetail, err error) {
	var seq ledger.Seq
	var shown ledger.CallProgressed
	for {
		if call, seq, err = t.read(ctx, id, seq); err != nil || call.State.Ended() {
			return call, err
		}
		if call.Progress != nil && *call.Progress != shown {
			shown = *call.Progress
			t.err.Println(show.Dim.Of("%s", show.Progress(&shown)))
		}
		if need(call) != "" {
			if err := t.settle(ctx, call); err != nil {
				return call, err
			}
		}
	}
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
