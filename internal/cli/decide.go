package cli

import (
	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/contract"
	"waybill/internal/ledger"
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
	cmd.Flags().StringVar(&decision.Reason, "reason", "", "tell the caller why, with this `TEXT`")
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
