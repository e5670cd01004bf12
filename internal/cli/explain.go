package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for --tz on systems that have no zone files

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/contract"
	"waybill/internal/explain"
	"waybill/internal/fault"
	"waybill/internal/ledger"
)

// maxLedgerCalls is how many of the gateway's newest calls explain looks at.
const maxLedgerCalls = 10_000

func explainCommand(a *app) *cobra.Command {
	var (
		options          explain.Options
		zone             string
		asked            []string
		asJSON, asReport bool
	)
	cmd := &cobra.Command{
		Use:   "explain FILE_OR_FOLDER...",
		Short: "Say from a client's logs who dropped each call",
		Long: `Merge Claude Desktop's logs, HAR files, probe captures and the running daemon's
ledger into one timeline, and give a verdict on each tool call: never dispatched,
unanswered by the server, answered but lost by the client, or not enough evidence.`,
		Example: `  waybill explain ~/Library/Logs/Claude
  waybill explain ~/Library/Logs/Claude chat.har --report > bug.md`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if options.Limit < 1 {
				return usagef("--limit must be at least 1")
			}
			if zone != "" {
				if options.Zone, err = explain.ParseZone(zone); err != nil {
					return err
				}
			}
			if options.Asked, err = parseMoments(asked, cmp.Or(options.Zone, time.Local)); err != nil {
				return err
			}
			options.Calls = a.gatewayCalls(cmd.Context())
			a.err.Status("reading…")
			report, err := explain.Explain(cmd.Context(), paths, options)
			a.err.Status("")
			switch {
			case err != nil:
				return err
			case asJSON:
				return a.out.JSON(report)
			case asReport:
				a.out.Print(report.Markdown())
			default:
				printExplanation(a.out, report)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&zone, "tz", "", "the `ZONE` of logs that name none, as Europe/Berlin or +02:00 (default: inferred)")
	flags.StringArrayVar(&asked, "asked", nil, "the `TIME` at which you asked for a call that left no trace, as \"2026-08-04 14:03\"")
	flags.IntVar(&options.Limit, "limit", explain.DefaultLimit, "show the newest `N` troubled calls")
	flags.BoolVar(&asReport, "report", false, "write Markdown for a bug report, without tokens, cookies or payloads")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("json", "report")
	return cmd
}

func parseMoments(texts []string, zone *time.Location) (moments []time.Time, err error) {
	for _, text := range texts {
		var at time.Time
		for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04"} {
			if at, err = time.ParseInLocation(layout, text, zone); err == nil {
				break
			}
		}
		if err != nil {
			return nil, usagef("--asked %q is not a time such as \"2026-08-04 14:03\" or 2026-08-04T12:03:20Z", text)
		}
		moments = append(moments, at)
	}
	return moments, nil
}

// gatewayCalls reads the ledger of the daemon, if one runs.
func (a *app) gatewayCalls(ctx context.Context) (calls []ledger.Call) {
	c, err := client.Find(a.daemon())
	query := contract.CallQuery{Door: ledger.DoorGateway, Limit: 1000}
	for err == nil && len(calls) < maxLedgerCalls {
		var page contract.CallList
		page, err = client.Do(ctx, c, contract.ListCalls, query)
		if calls = append(calls, page.Calls...); !page.More {
			break
		}
		query.Before = calls[len(calls)-1].ID
	}
	if err != nil && !fault.Is(err, client.CodeNoDaemon) {
		a.err.Println(show.Yellow.Of("going on without the ledger: %v", err))
	}
	return calls
}

func printExplanation(p *show.Printer, r *explain.Report) {
	p.Println(show.Bold.Of("Evidence"))
	for _, s := range r.Sources {
		about := fmt.Sprintf("%s, %s", cmp.Or(string(s.Format), "nothing to read"), humanize.Bytes(uint64(s.Bytes)))
		p.Println("  ", s.File, "  ", show.Dim.Of("%s", about), show.Yellow.Of("%s", strings.TrimRight("  "+s.Problem, " ")))
	}
	if r.Zone != nil {
		p.Hang(show.Dim.Of("The web log names no zone. It was read as %s, %s.", r.Zone.Name, r.Zone.Basis), show.Plain.Of("  "))
	}
	printTimeline(p, r.Timeline)
	if len(r.Calls) > 0 {
		p.Println("\n", show.Bold.Of("Verdicts"))
	}
	remedied := map[string]bool{}
	for _, c := range r.Calls {
		mark, style := "✗", show.Red
		switch c.Verdict {
		case explain.Delivered:
			mark, style = "✓", show.Green
		case explain.Undecided:
			mark, style = "?", show.Yellow
		}
		p.Println("  ", style.Of("%s #%-3d", mark, c.Number), c.Subject(), "  ", style.Of("%s", c.Verdict.Words()))
		if c.Fault != nil {
			p.Hang(show.Plain.Of("%s", c.Fault.Error()), show.Plain.Of("        "))
			if !remedied[c.Fault.Remedy] {
				p.Hang(show.Dim.Of("%s", c.Fault.Remedy), show.Plain.Of("        "))
			}
			remedied[c.Fault.Remedy] = true
		}
	}
	p.Println("\n", show.Bold.Of("%s", r.Summary()))
	for _, remark := range r.Remarks() {
		p.Hang(show.Plain.Of("%s", remark))
	}
}

func printTimeline(p *show.Printer, events []explain.Event) {
	width, day := 0, ""
	for _, e := range events {
		width = max(width, len([]rune(show.Line(e.Server, 20))))
	}
	for _, e := range events {
		if e.At.Format(time.DateOnly) != day {
			day = e.At.Format(time.DateOnly)
			p.Println("\n", show.Bold.Of("Timeline"), show.Dim.Of("  %s, UTC", day))
		}
		call, style := "", show.Dim
		if e.Call > 0 {
			call, style = fmt.Sprint("#", e.Call), show.Plain
		}
		if e.Alarming() {
			style = show.Red
		}
		p.Println("  ", show.Dim.Of("%s", e.At.Format("15:04:05.000")), show.Cyan.Of("  %-4s", call),
			fmt.Sprintf("%-*s  ", width, show.Line(e.Server, 20)), style.Of("%s", e.Note), show.Dim.Of("  %s", e.Where()))
	}
}
