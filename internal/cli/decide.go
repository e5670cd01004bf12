package cli

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/form"
	"waybill/internal/cli/show"
	"waybill/internal/contract"
	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/mcpwire"
)

func approveCommand(a *app) *cobra.Command {
	decision := &contract.Decision{Allow: new(true)}
	cmd := decisionCommand(a, "approve CALL...", "Allow calls that await approval", "Approved", decision)
	cmd.Flags().BoolVar(&decision.Always, "always", false, "also allow every later call of the tool")
	return cmd
}

func denyCommand(a *app) *cobra.Command {
	decision := &contract.Decision{Allow: new(false)}
	cmd := decisionCommand(a, "deny CALL...", "Deny calls that await approval", "Denied", decision)
	cmd.Flags().StringVar(&decision.Reason, "reason", "", "tell the caller why")
	return cmd
}

// decisionCommand fails if a call has gone the other way, since the first decision stands.
func decisionCommand(a *app, use, short, done string, decision *contract.Decision) *cobra.Command {
	return &cobra.Command{
		Use:               use,
		Short:             short,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeCalls(ledger.AwaitingApproval),
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, ids []string) (failure error) {
			for _, id := range ids {
				decided, err := client.Do(cmd.Context(), c, contract.DecideCall.At(id), *decision)
				if err != nil {
					return err
				}
				if decided.Counted {
					a.out.Println(done, " ", id, " (", show.Tool(decided.Call), ").")
					continue
				}
				a.err.Println(id, " awaits no decision: it is ", show.Verdict(decided.Call), ".")
				if allowed := decided.Call.Sends > 0 || !decided.Call.State.Ended(); allowed != *decision.Allow {
					failure = exitFailed
				}
			}
			return failure
		}),
	}
}

func answerCommand(a *app) *cobra.Command {
	var decline bool
	cmd := &cobra.Command{
		Use:               "answer CALL [JSON]",
		Short:             "Answer a server's question",
		Long:              "Answer the question that holds up a call. JSON holds the fields of its form, or is {}\nto agree to a question that has none. Without it, you are asked for each field.",
		Example:           `  waybill answer call_06a1… '{"name": "Ada", "seats": 2}'`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeCalls(ledger.InputRequired),
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) error {
			t := a.newAttendant(c)
			call, _, err := t.read(cmd.Context(), args[0], 0)
			switch {
			case err != nil:
				return err
			case len(call.Questions) == 0:
				return fault.New(fault.User, "no-question", "%s asks nothing: it is %s", call.ID, show.Verdict(call.Call))
			case !decline && len(args) == 1:
				return t.settle(cmd.Context(), call)
			}
			input := contract.Input{Key: call.Questions[0].Key, Result: form.Declined}
			if !decline {
				content, err := objectArgument(args[1])
				if err != nil {
					return err
				}
				input.Result = form.Accepted(content)
			}
			_, err = client.Do(cmd.Context(), c, contract.GiveInput.At(call.ID), input)
			return err
		}),
	}
	cmd.Flags().BoolVar(&decline, "decline", false, "refuse to answer")
	return cmd
}

// objectArgument reads a JSON object from an argument or, for "-", from stdin.
func objectArgument(arg string) (value jsontext.Value, err error) {
	if value = jsontext.Value(arg); arg == "-" {
		if value, err = readInput(arg); err != nil {
			return nil, err
		}
	}
	if _, err := mcpwire.ParseObject(value); err != nil {
		return nil, usagef("JSON must be an object: %v", err)
	}
	return value, nil
}

func approvalsCommand(a *app) *cobra.Command {
	cmd := listCommand(a, "approvals", "List the tools that are always allowed", contract.ListApprovals, new(none), func(list contract.ApprovalList) {
		a.table("No tool is always allowed.", "SERVER TOOL", rows(list.Approvals, func(approval contract.Approval) []any {
			return []any{approval.Server, approval.Tool}
		}))
	})
	cmd.AddCommand(&cobra.Command{
		Use:   "revoke SERVER TOOL",
		Short: "Ask again before a tool runs",
		Args:  cobra.ExactArgs(2),
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) error {
			_, err := client.Do(cmd.Context(), c, contract.RevokeApproval, contract.Approval{Server: args[0], Tool: args[1]})
			return err
		}),
	})
	return cmd
}
