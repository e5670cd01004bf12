package cli

import (
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/config"
	"waybill/internal/contract"
	"waybill/internal/fault"
)

// openApp is what waybill does with no command.
func (a *app) openApp(cmd *cobra.Command, _ []string) error {
	c, err := a.connectForTurn(cmd.Context(), "")
	if err != nil {
		return err
	}
	link, err := client.Do(cmd.Context(), c, contract.CreateLogin, none{})
	if err != nil {
		return err
	}
	a.err.Println("Waybill is running. This link signs one browser in, within ten minutes:")
	a.offerLink(link.URL)
	return nil
}

// offerLink prints an http or https link, and opens it if a person is at a desktop.
func (a *app) offerLink(url string) {
	a.out.Println(url)
	opener := []string{"xdg-open"}
	switch {
	case !a.out.Terminal || os.Getenv("SSH_CONNECTION") != "":
		return
	case runtime.GOOS == "darwin":
		opener = []string{"open"}
	case runtime.GOOS == "windows":
		opener = []string{"rundll32", "url.dll,FileProtocolHandler"}
	case os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "":
		return
	}
	browser := exec.Command(opener[0], append(opener[1:], url)...)
	browser.Env = config.WithoutSecrets(os.Environ())
	_ = browser.Start() // The link is on screen either way.
}

func statusCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Describe the daemon, and any problems in its config", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := client.Find(a.daemon())
		if err != nil {
			return err
		}
		status, err := client.Do(cmd.Context(), c, contract.ReadStatus, none{})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.out.JSON(status)
		}
		a.printStatus(status)
		return nil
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
