package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/contract"
	"waybill/internal/ledger"
	"waybill/internal/ledger/upkeep"
)

func pruneCommand(a *app) *cobra.Command {
	var pruning upkeep.Pruning
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE",
		Short: "Count old conversations and calls, and with --yes erase them for good",
		Long: `Count the conversations and calls that have been over for some time, and with --yes
erase them for good. Whatever is under way or waits for someone is kept.`,
		Args: cobra.NoArgs,
	}
	olderThan := cmd.Flags().String("older-than", "", "what has been over for this `AGE`, such as 90d or 12h")
	cmd.Flags().BoolVar(&pruning.CallsOnly, "calls-only", false, "keep every conversation, with its calls")
	cmd.Flags().BoolVarP(&pruning.Erase, "yes", "y", false, "erase them")
	database := databaseFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		age, ok := parseAge(*olderThan)
		if pruning.Before = time.Now().Add(-age); !ok || pruning.Before.Unix() <= 0 {
			return usagef("--older-than needs an age such as 90d or 12h")
		}
		var totals upkeep.Totals
		ctx := cmd.Context()
		err := a.onLedger(ctx, database(),
			func(c *client.Client) (err error) {
				totals, err = client.Do(ctx, c, contract.Prune, pruning)
				return err
			},
			func(store ledger.Store) (err error) { totals, err = upkeep.Prune(ctx, store, pruning, nil); return err })
		switch {
		case err != nil:
		case pruning.Erase:
			a.out.Printf("Erased %s\n", describeTotals(totals))
		default:
			a.out.Printf("With --yes, this would erase %s\n", describeTotals(totals))
		}
		return err
	}
	return cmd
}

// parseAge reads a duration, or a number of days.
func parseAge(text string) (age time.Duration, ok bool) {
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		n, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(n) * 24 * time.Hour, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}
