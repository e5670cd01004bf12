package cli

import (
	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/contract"
)

type none = contract.None

// withDaemon makes a command's RunE from a function that needs the daemon.
func (a *app) withDaemon(run func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

// listCommand calls a route with a query that flags may fill, and prints the
// answer for people or, with --json, as the API gave it.
func listCommand[In, Out any](a *app, use, short string, route contract.Route[In, Out], query *In, forPeople func(Out)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withDaemon(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		answer, err := client.Do(cmd.Context(), c, route, *query)
		if err != nil {
			return err
		}
		return present(a, *asJSON, answer, forPeople)
	})
	return cmd
}

func present[T any](a *app, asJSON bool, answer T, forPeople func(T)) error {
	if asJSON {
		return a.out.JSON(answer)
	}
	forPeople(answer)
	return nil
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// table prints rows, or says on stderr that there are none.
func (a *app) table(ifEmpty, header string, rows [][]any) {
	if len(rows) == 0 {
		a.err.Println(ifEmpty)
	} else {
		a.out.Table(header, rows)
	}
}

func (a *app) sayIfMore(more bool) {
	if more {
		a.err.Println(show.Dim.Of("There are older ones: raise --limit."))
	}
}

func rows[T any](items []T, row func(T) []any) (rows [][]any) {
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return rows
}

// words converts a flag's values to the names of one of the API's sets.
func words[T ~string](values []string) (words []T) {
	for _, value := range values {
		words = append(words, T(value))
	}
	return words
}
