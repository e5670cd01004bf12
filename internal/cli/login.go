package cli

import (
	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/contract"
)

func loginCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "login SERVER",
		Short:             "Log in to a remote server with OAuth",
		Long:              "Open the server's login page, and wait. Calls that were waiting for the login then go on.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeServers,
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) error {
			page, err := client.Do(cmd.Context(), c, contract.LogIn.At(args[0]), none{})
			if err != nil {
				return err
			}
			a.err.Println("Log in to " + args[0] + " on this page:")
			a.offerLink(page.URL)
			if _, err := client.Do(cmd.Context(), c, contract.AwaitLogin.At(args[0]), none{}); err != nil {
				return err
			}
			a.err.Println("Logged in.")
			return nil
		}),
	}
}

func logoutCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "logout SERVER",
		Short:             "Forget the login to a remote server",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeServers,
		RunE: a.withDaemon(func(cmd *cobra.Command, c *client.Client, args []string) error {
			_, err := client.Do(cmd.Context(), c, contract.LogOut.At(args[0]), none{})
			return err
		}),
	}
}
