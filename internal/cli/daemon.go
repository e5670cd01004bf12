package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/contract"
	"waybill/internal/fault"
)

func statusCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Describe the daemon, and any problems in its config", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := client.Find(a.daemon())
		if err != nil {
			return err
		}
		status, err := client.Do(cmd.Context(), c, contract.ReadStatus, none{})
		if err != nil {
			return err
		}
		return present(a, *asJSON, status, a.printStatus)
	}
	return cmd
}

func (a *app) printStatus(s contract.Daemon) {
	if up := time.Since(s.StartedAt).Round(time.Second); s.Admin {
		a.out.Printf("Waybill %s at %s, pid %d, up %s\n  config  %s\n  data    %s\n", s.Version, s.URL, s.PID, up, s.Config, s.Data)
	} else {
		a.out.Printf("Waybill %s, up %s\n", s.Version, up)
	}
	if a.out.Printf("  model   %s\n", cmp.Or(s.Model, "none")); s.Owner != "" {
		a.out.Printf("  owner   %s\n", s.Owner)
	}
	for _, problem := range append(s.Problems, s.ModelFault) {
		if problem != nil {
			a.out.Println()
			a.out.Fault("", show.Yellow, problem)
		}
	}
}

func shutdownCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "shutdown",
		Short: "Stop the daemon; unfinished turns resume when it next starts",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := client.Find(a.daemon())
			if fault.Is(err, client.CodeNoDaemon) {
				a.err.Println("No daemon is running.")
				return nil
			} else if err != nil {
				return err
			}
			return c.Shutdown(cmd.Context())
		},
	}
}
