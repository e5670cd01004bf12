package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"waybill/internal/access"
	"waybill/internal/cli/client"
	"waybill/internal/contract"
)

func tokenCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print your token; create, list and revoke others",
		Args:  cobra.NoArgs,
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			// A daemon that was given WAYBILL_TOKEN does not take the folder's.
			_, err := client.Do(cmd.Context(), c, contract.ReadStatus, none{})
			if err == nil {
				a.out.Println(c.Endpoint().Token)
			}
			return err
		}),
	}
	cmd.AddCommand(createTokenCommand(a), listTokensCommand(a), revokeTokenCommand(a))
	return cmd
}

func createTokenCommand(a *app) *cobra.Command {
	var terms access.Terms
	cmd := &cobra.Command{
		Use:   "create OWNER",
		Short: "Make a token for an owner, and print it once",
		Long: `Make a token for an owner, and print it once. An owner's tokens all reach the same
conversations, calls and server logins. The daemon's own token belongs to "` + access.First + `".`,
		Example: `  waybill token create ada --allow '*'
  waybill token create ci --allow 'files/read_*' --allow github --rate 600
  waybill token create grace --admin`,
		Args: cobra.ExactArgs(1),
	}
	flags, asJSON := cmd.Flags(), jsonFlag(cmd)
	flags.StringSliceVar(&terms.Allow, "allow", nil, "let it use `SERVER[/TOOL]`, in which * stands for any text; repeat for more")
	flags.BoolVar(&terms.Admin, "admin", false, "let it use everything, change servers, manage tokens and stop the daemon")
	flags.IntVar(&terms.Rate, "rate", 0, "let it make at most `N` requests a minute of each node")
	flags.StringVar(&terms.Note, "note", "", "`TEXT` that says what it is for")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(terms.Allow) == 0 && !terms.Admin {
			return usagef("say what the token may use, with --allow or --admin")
		}
		return nil
	}
	cmd.RunE = a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) error {
		terms.Owner = args[0]
		made, err := client.Do(cmd.Context(), c, contract.CreateToken, terms)
		if err != nil {
			return err
		}
		return present(a, *asJSON, made, a.printNewToken)
	})
	return cmd
}

func (a *app) printNewToken(made contract.NewToken) {
	a.err.Printf("Token %s belongs to %s. Only its hash is kept, so copy it now:\n", made.ID, made.Owner)
	a.out.Println(made.Secret)
}

func listTokensCommand(a *app) *cobra.Command {
	return listCommand(a, "list", "List the tokens, but for the daemon's own", contract.ListTokens, new(none), func(list contract.TokenList) {
		a.table("There is only the daemon's own token. `waybill token create` makes another.", "ID OWNER ALLOW RATE CREATED NOTE", rows(list.Tokens, func(t access.TokenInfo) []any {
			rate := "-"
			if t.Rate > 0 {
				rate = strconv.Itoa(t.Rate) + "/min"
			}
			return []any{t.ID, t.Owner, cmp.Or(strings.Join(t.Allow, ","), "(admin)"), rate, t.CreatedAt.Local().Format(time.DateOnly), t.Note}
		}))
	})
}

func revokeTokenCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID",
		Short: "Revoke a token, and end its streams and browser sessions",
		Args:  cobra.ExactArgs(1),
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) error {
			_, err := client.Do(cmd.Context(), c, contract.RevokeToken.At(args[0]), none{})
			return err
		}),
	}
}
