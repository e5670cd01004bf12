package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/daemon"
	"waybill/internal/daemon/folder"
	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/ledger/upkeep"
)

func databaseFlag(cmd *cobra.Command) (value func() string) {
	flag := cmd.Flags().String("database", "", "use the ledger in the PostgreSQL at `URL` (default $WAYBILL_DATABASE)")
	return func() string { return cmp.Or(*flag, os.Getenv("WAYBILL_DATABASE")) }
}

// onLedger works through the daemon if one runs, and otherwise on the ledger itself:
// starting a daemon would set its turns going.
func (a *app) onLedger(ctx context.Context, database string, through func(*client.Client) error, directly func(ledger.Store) error) error {
	if database == "" {
		c, err := client.Find(a.daemon())
		if err == nil {
			return through(c)
		} else if !fault.Is(err, client.CodeNoDaemon) {
			return err
		}
		if !daemon.HasLedger(folder.Folder(a.data)) {
			return fault.New(fault.User, "no-ledger", "there is no ledger in %s", a.data).WithRemedy("name its folder with --data, or its database with --database")
		}
	}
	return a.withLedger(ctx, database, func(store ledger.Store) error {
		if err := upkeep.Whole(ctx, store); err != nil {
			return err
		}
		return directly(store)
	})
}

func (a *app) withLedger(ctx context.Context, database string, use func(ledger.Store) error) error {
	store, err := daemon.OpenLedger(ctx, folder.Folder(a.data), database, newLogger("text"))
	if err != nil {
		return err
	}
	return errors.Join(use(store), store.Close())
}

func describeTotals(t upkeep.Totals) string {
	text := show.Count(t.Conversations, "conversation") + " and " + show.Count(t.Calls, "other call")
	if t.Events > 0 {
		text += " (" + show.Count(t.Events, "event") + ")"
	}
	return text
}
