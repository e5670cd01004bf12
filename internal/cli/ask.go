package cli

import (
	"context"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"waybill/internal/cli/client"
	"waybill/internal/config"
	"waybill/internal/contract"
	"waybill/internal/fault"
	"waybill/internal/ledger"
)

type askFlags struct {
	watchFlags
	settingFlags
	conversation string
	system       string
	servers      []string
	files        []string
}

func askCommand(a *app) *cobra.Command {
	var f askFlags
	cmd := &cobra.Command{
		Use:   "ask [PROMPT]",
		Short: "Send a message and follow the turn",
		Long: `Send a message and follow the turn. With no PROMPT it is read from stdin, and a
word "-" in PROMPT stands for stdin.

The turn runs in the daemon, so it goes on if this command ends. In a pipe, stdout
holds only the answer. The exit code is 0 if the turn finished, 1 if it failed,
3 if it waits for a person, and 4 if it was stopped.`,
		Example: `  waybill ask "What changed in my notes this week?"
  git diff | waybill ask "Review this:" -
  waybill ask --detach --servers crm --max-rounds 200 "Merge the duplicate contacts"`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.ask(cmd, &f, args) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.conversation, "conversation", "c", "", "go on with the conversation with this `ID`, or \"last\"")
	flags.StringVar(&f.system, "system", "", "system `PROMPT` of a new conversation")
	flags.StringSliceVar(&f.servers, "servers", nil, "the only server `NAMES` that a new conversation may use")
	flags.StringArrayVarP(&f.files, "file", "f", nil, "attach an image, a PDF or a text `FILE`")
	f.watchFlags.register(cmd, true)
	f.settingFlags.register(cmd)
	_ = cmd.RegisterFlagCompletionFunc("conversation", a.completeConversations)
	_ = cmd.RegisterFlagCompletionFunc("servers", a.completeServers)
	return cmd
}

func (a *app) ask(cmd *cobra.Command, f *askFlags, args []string) error {
	ctx := cmd.Context()
	if f.conversation != "" && (f.system != "" || f.servers != nil) {
		return usagef("--system and --servers are fixed when a conversation starts")
	}
	message, err := compose(args, f.files)
	if err != nil {
		return err
	}
	c, err := a.connectForTurn(ctx, f.model)
	if err != nil {
		return err
	}
	snapshot, err := a.prepare(cmd, c, f)
	if err != nil {
		return err
	}
	w := a.newWatcher(c, f.watchFlags, snapshot)
	if w.from, err = c.Send(ctx, snapshot.ID, message); err != nil {
		return err
	}
	return w.follow(ctx)
}

// prepare returns the conversation to send to, with the settings that flags give.
func (a *app) prepare(cmd *cobra.Command, c *client.Client, f *askFlags) (snapshot contract.Snapshot, err error) {
	if f.conversation != "" {
		if snapshot, err = readRecent(cmd.Context(), c, []string{f.conversation}); err == nil {
			err = f.apply(cmd, c, snapshot.Conversation)
		}
		return snapshot, err
	}
	created, err := client.Do(cmd.Context(), c, contract.CreateConversation, contract.NewConversation{
		Model: f.model, System: f.system, Servers: f.servers, Limits: f.limits(cmd, ledger.Limits{}),
	})
	snapshot.ID = created.ID
	return snapshot, err
}

// connectForTurn is connect, but replaces a background daemon that was started
// before this shell had the key that the model needs, unless it is at work.
func (a *app) connectForTurn(ctx context.Context, model string) (*client.Client, error) {
	c, err := a.connect(ctx)
	if err != nil || !c.Background() {
		return c, err
	}
	status, err := client.Do(ctx, c, contract.ReadStatus, none{})
	if err != nil || status.ModelFault == nil || model != "" || status.Config != a.config {
		return c, err
	}
	if ours, err := config.Load(a.config); err != nil || !canAnswer(ours) {
		return c, nil //nolint:nilerr // The turn will report what is wrong.
	}
	busy, err := client.Do(ctx, c, contract.ListCalls, contract.CallQuery{State: ledger.OpenStates, Limit: 1})
	if err != nil || len(busy.Calls) > 0 {
		a.err.Println("The daemon lacks this shell's key, but has calls open. To restart it anyway: waybill shutdown")
		return c, err
	}
	a.err.Println("Restarting the daemon, so that it sees this shell's key.")
	if err := c.Shutdown(ctx); err != nil {
		return nil, err
	}
	return a.connect(ctx)
}

func canAnswer(settings *config.Config) bool {
	_, _, err := settings.Provider("")
	return err == nil
}

// compose reads stdin only if asked to, since a caller may have left it open with
// nothing to come.
func compose(args, files []string) (message contract.NewMessage, err error) {
	if len(args) == 0 && !term.IsTerminal(int(os.Stdin.Fd())) {
		args = []string{"-"}
	}
	message.Text = strings.Join(args, " ")
	if i := slices.Index(args, "-"); i >= 0 {
		piped, err := readInput("-")
		if err != nil {
			return message, err
		}
		message.Text = strings.TrimSpace(strings.Join(args[:i], " ") + "\n\n" + strings.TrimRight(string(piped), "\r\n") + "\n\n" + strings.Join(args[i+1:], " "))
	}
	for _, path := range files {
		data, err := readInput(path)
		if err != nil {
			return message, err
		}
		mediaType, _, _ := mime.ParseMediaType(http.DetectContentType(data))
		message.Attachments = append(message.Attachments, ledger.Attachment{Name: filepath.Base(path), MediaType: mediaType, Data: data})
	}
	if strings.TrimSpace(message.Text) == "" && files == nil {
		return message, usagef("there is nothing to ask: give a prompt, or pipe one in")
	}
	return message, nil
}

// readInput reads a file, or stdin for "-", up to what the daemon would take.
func readInput(path string) (_ []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, contract.MaxMessage+1))
	if len(data) > contract.MaxMessage {
		return nil, fault.New(fault.User, "too-large", "%s is over the limit of %d MiB", file.Name(), contract.MaxMessage>>20)
	}
	return data, err
}
