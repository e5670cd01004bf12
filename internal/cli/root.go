// Package cli is the waybill command.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"waybill/internal/cli/show"
)

// commands lists every command under its heading in the help.
func commands(a *app) []group {
	return []group{
		{"Conversations", []*cobra.Command{
			askCommand(a),
			chatCommand(a),
			attachCommand(a),
			stopCommand(a),
			retryCommand(a),
			conversationsCommand(a),
		}},
		{"Calls and servers", []*cobra.Command{
			callsCommand(a),
			approveCommand(a),
			denyCommand(a),
			answerCommand(a),
			approvalsCommand(a),
			serversCommand(a),
			loginCommand(a),
			logoutCommand(a),
			toolsCommand(a),
			callCommand(a),
		}},
		{"Your own MCP client", []*cobra.Command{
			installCommand(a),
			uninstallCommand(a),
			importCommand(a),
			stdioCommand(a),
		}},
		{"Diagnosis", []*cobra.Command{
			doctorCommand(a),
			probeCommand(a),
			explainCommand(a),
		}},
		{"The daemon", []*cobra.Command{
			demoCommand(a),
			serveCommand(a),
			statusCommand(a),
			shutdownCommand(a),
			tokenCommand(a),
			configCommand(a),
			versionCommand(a),
		}},
		{"Operations", []*cobra.Command{
			backupCommand(a),
			restoreCommand(a),
			verifyCommand(a),
			pruneCommand(a),
			serviceCommand(a),
		}},
	}
}

type group struct {
	title    string
	commands []*cobra.Command
}

// Main runs the command in os.Args and returns its exit code. Ctrl-C and SIGTERM
// cancel the command's context.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // The next signal ends a command that is stuck.

	a := &app{out: show.NewPrinter(os.Stdout), err: show.NewPrinter(os.Stderr)}
	root, begun := rootCommand(a), false
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		begun = true
		return a.resolvePaths()
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !begun {
		err = usageError{err}
	} else if errors.Is(err, context.Cause(ctx)) && err != nil {
		err = exitInterrupted
	}
	return int(a.report(cmd.CommandPath(), err))
}

func rootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "waybill",
		Short: "An MCP host and gateway in which every tool call has a durable record",
		Long: `Waybill is an MCP host and gateway. Every tool call gets a durable record of how
far it got and, when it went wrong, who failed.

With no command, it starts the daemon and opens the web app.
New here? Try "waybill demo": it needs no key and no config.`,
		Version:       version(),
		RunE:          a.openApp,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.config, "config", "", "config `FILE` (default $WAYBILL_CONFIG or ~/.config/waybill/config.json)")
	root.PersistentFlags().StringVar(&a.data, "data", "", "data `DIR` (default $WAYBILL_DATA or ~/.local/share/waybill)")
	cobra.EnableCommandSorting = false
	for _, g := range commands(a) {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title + ":"})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
			explainArguments(cmd)
		}
	}
	return root
}

// explainArguments has cmd and its subcommands answer the wrong number of arguments
// with the ones that they take.
func explainArguments(cmd *cobra.Command) {
	if _, takes, ok := strings.Cut(cmd.Use, " "); ok && cmd.Args != nil && cmd.ValidArgs == nil {
		valid := cmd.Args
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if valid(cmd, args) != nil {
				return usagef("the usage is: %s %s", cmd.CommandPath(), takes)
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		explainArguments(sub)
	}
}
