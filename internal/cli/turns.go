package cli

import (
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/contract"
	"waybill/internal/fault"
	"waybill/internal/ledger"
)

// settingFlags are the settings that may change in the course of a conversation.
type settingFlags struct {
	model          string
	rounds, tokens uint32
	time           time.Duration
}

func (f *settingFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.model, "model", "m", "", "answer with `PROVIDER/NAME`")
	flags.Uint32Var(&f.rounds, "max-rounds", 0, "pause a turn after `N` rounds of calls")
	flags.Uint32Var(&f.tokens, "max-tokens", 0, "pause a turn after `N` tokens")
	flags.DurationVar(&f.time, "max-time", 0, "pause a turn after this `DURATION`, such as 30m")
}

// limits returns base with the limits that were given.
func (f *settingFlags) limits(cmd *cobra.Command, base ledger.Limits) ledger.Limits {
	if cmd.Flags().Changed("max-rounds") {
		base.Rounds = int(f.rounds)
	}
	if cmd.Flags().Changed("max-tokens") {
		base.Tokens = int(f.tokens)
	}
	if cmd.Flags().Changed("max-time") {
		base.Seconds = int(math.Ceil(f.time.Seconds()))
	}
	return base
}

// apply changes a conversation's settings to those that were given.
func (f *settingFlags) apply(cmd *cobra.Command, c *client.Client, conversation ledger.Conversation) (err error) {
	var update ledger.ConversationUpdated
	if f.model != "" {
		update.Model = &f.model
	}
	if limits := f.limits(cmd, conversation.Limits); limits != conversation.Limits {
		update.Limits = &limits
	}
	if update.Model != nil || update.Limits != nil {
		_, err = client.Do(cmd.Context(), c, contract.UpdateConversation.At(conversation.ID), update)
	}
	return err
}

// recent is how many messages are read to pick up a conversation's last turn.
const recent = 50

// readRecent reads the end of the conversation that args names, or of the last.
func readRecent(ctx context.Context, c *client.Client, args []string) (contract.Snapshot, error) {
	id, err := conversationID(ctx, c, args)
	if err != nil {
		return contract.Snapshot{}, err
	}
	return client.Do(ctx, c, contract.ReadConversation.At(id), contract.PageQuery{Last: recent})
}

// conversationID returns args[0] or, for none or "last", the last active conversation.
func conversationID(ctx context.Context, c *client.Client, args []string) (string, error) {
	if len(args) > 0 && args[0] != "last" {
		return args[0], nil
	}
	list, err := client.Do(ctx, c, contract.ListConversations, contract.ConversationQuery{Limit: 1})
	if err != nil {
		return "", err
	}
	if len(list.Conversations) == 0 {
		return "", fault.New(fault.User, ledger.CodeNotFound, "there is no conversation yet").WithRemedy(`start one with: waybill ask "…"`)
	}
	return list.Conversations[0].ID, nil
}

func attachCommand(a *app) *cobra.Command {
	var f watchFlags
	cmd := &cobra.Command{
		Use:               "attach [CONVERSATION]",
		Short:             "Show a conversation's last turn, and follow it to its end",
		Long:              "Show a conversation's last turn, and follow it to its end. The default is the\nconversation that was last active. Output and exit codes are those of ask.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeConversations,
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) error {
			snapshot, err := readRecent(cmd.Context(), c, args)
			if err != nil {
				return err
			}
			return a.newWatcher(c, f, snapshot).attach(cmd.Context())
		}),
	}
	f.register(cmd, false)
	return cmd
}

func retryCommand(a *app) *cobra.Command {
	var watch watchFlags
	var settings settingFlags
	cmd := &cobra.Command{
		Use:               "retry [CONVERSATION]",
		Short:             "Go on with a turn that failed, was paused or was stopped",
		Long:              "Go on with a turn that failed, was paused or was stopped, with another model or\nhigher limits if need be. No call is made again. Output and exit codes are those of ask.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeConversations,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.connectForTurn(cmd.Context(), settings.model)
			if err != nil {
				return err
			}
			snapshot, err := readRecent(cmd.Context(), c, args)
			if err != nil {
				return err
			}
			if err := settings.apply(cmd, c, snapshot.Conversation); err != nil {
				return err
			}
			if _, err := client.Do(cmd.Context(), c, contract.RetryTurn.At(snapshot.ID), none{}); err != nil {
				return err
			}
			return a.newWatcher(c, watch, snapshot).follow(cmd.Context())
		},
	}
	watch.register(cmd, true)
	settings.register(cmd)
	return cmd
}

func stopCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "stop [CONVERSATION]",
		Short:             "Stop a turn and cancel its calls",
		Long:              "Stop a turn and cancel its calls. CONVERSATION may be left out if only one is active.\nTo stop the daemon, use shutdown.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeConversations,
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
			if len(args) == 0 {
				if args, err = activeConversations(cmd.Context(), c); err != nil {
					return err
				}
			}
			switch len(args) {
			case 0:
				a.err.Println("No turn is running. To stop the daemon: waybill shutdown")
				return nil
			case 1:
				return a.stop(cmd.Context(), c, args)
			}
			return usagef("%d conversations are active; name one of %v", len(args), args)
		}),
	}
}

func activeConversations(ctx context.Context, c *client.Client) (ids []string, _ error) {
	list, err := client.Do(ctx, c, contract.ListConversations, contract.ConversationQuery{Status: []ledger.Status{ledger.StatusRunning, ledger.StatusWaiting}})
	for _, conversation := range list.Conversations {
		if conversation.Active {
			ids = append(ids, conversation.ID)
		}
	}
	return ids, err
}

// stop returns once the turn has ended, so that what it reports is so.
func (a *app) stop(ctx context.Context, c *client.Client, args []string) error {
	snapshot, err := readRecent(ctx, c, args)
	if err != nil {
		return err
	}
	if !snapshot.Active && snapshot.Outcome != ledger.TurnPaused {
		a.err.Println("No turn is running in ", snapshot.ID, ".")
		return nil
	}
	if _, err := client.Do(ctx, c, contract.StopTurn.At(snapshot.ID), none{}); err != nil {
		return err
	}
	for e, err := range c.Events(ctx, snapshot.ID, snapshot.Seq) {
		if err != nil {
			return err
		}
		if ended, ok := e.Body.(*ledger.TurnEnded); ok {
			if ended.Outcome == ledger.TurnStopped {
				a.err.Println("Stopped. To go on: waybill retry ", snapshot.ID)
			} else {
				a.err.Println("The turn had already ended: ", ended.Outcome, ".")
			}
			break
		}
	}
	return nil
}
