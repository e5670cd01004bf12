package cli

import (
	"context"

	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/contract"
	"waybill/internal/demo"
	"waybill/internal/fault"
	"waybill/internal/ledger"
)

func demoCommand(a *app) *cobra.Command {
	var inBrowser bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a turn survive kill -9 in mid-call; needs no key",
		Long: `Watch a turn survive kill -9 in the middle of a call. The model is a built-in script
and the MCP server a small built-in one. The daemon, its ledger and the kill are real.
It runs in a scratch folder, and touches neither your config nor your daemon.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			say := func(text string) { a.err.Println("\n", show.Red.Of("%s", text)) }
			stage, err := demo.Start(cmd.Context(), demo.Options{Ask: inBrowser, Say: say})
			if err != nil {
				return err
			}
			defer stage.Close()
			if inBrowser {
				return a.demoInBrowser(cmd.Context(), stage)
			}
			return a.demo(cmd.Context(), stage)
		},
	}
	cmd.Flags().BoolVar(&inBrowser, "web", false, "show it in the web app")
	return cmd
}

func (a *app) demoInBrowser(ctx context.Context, stage *demo.Stage) error {
	link, err := stage.Link(ctx)
	if err != nil {
		return err
	}
	a.err.Println("The demo runs until Ctrl-C. Open this link, and allow the booking:")
	a.offerLink(link)
	<-ctx.Done()
	return nil
}

func (a *app) demo(ctx context.Context, stage *demo.Stage) error {
	a.err.Println(show.Dim.Of("The model here is scripted, not an AI. The daemon, the ledger and the kill are real."), "\n")
	a.err.Println(show.Bold.Of("> %s", demo.Prompt))
	id, err := stage.Begin(ctx)
	if err != nil {
		return err
	}
	w := a.newWatcher(stage.Client, watchFlags{}, contract.Snapshot{Conversation: ledger.Conversation{ID: id}})
	if err := w.untilEnd(ctx); err != nil {
		return err
	}
	calls, err := client.Do(ctx, stage.Client, contract.ListCalls, contract.CallQuery{Tool: demo.Write})
	if err != nil {
		return err
	}
	for _, call := range calls.Calls {
		trail, err := client.Do(ctx, stage.Client, contract.ReadCall.At(call.ID), contract.TrailQuery{})
		if err != nil {
			return err
		}
		a.out.Println("\n", show.Bold.Of("The waybill of the call that was in flight:"))
		a.printEvents(trail)
	}
	if stage.Bookings() != 1 {
		return fault.New(fault.Waybill, "demo-failed", "the depot made %s, where it should have made one", show.Count(stage.Bookings(), "booking"))
	}
	a.out.Println("\n", show.Green.Of("By the depot's own count, %s ran %s.", demo.Write, show.Count(stage.Bookings(), "time")))
	a.err.Println(show.Dim.Of("Next: set ANTHROPIC_API_KEY or OPENAI_API_KEY, and run `waybill` or `waybill ask \"…\"`."))
	return nil
}
