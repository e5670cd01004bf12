package probe

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/ledger"
	"waybill/internal/mcpwire"
	"waybill/internal/mcpwire/serve"
	"waybill/internal/model/toolrules"
)

// Limits on the tools' arguments.
const (
	maxSeconds = 3600
	maxPadding = 32 << 20
)

const noArguments = `{"type":"object","properties":{}}`

func tool(name, description, schema string) string {
	return fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":%s,"annotations":{"readOnlyHint":true}}`, name, description, schema)
}

func (p *Probe) tools() []string {
	ping := tool("ping", "Answer at once.", noArguments)
	if p.does("structured-content-missing") {
		ping = strings.TrimSuffix(ping, "}") + `,"outputSchema":{"type":"object"}}`
	}
	return slices.Concat([]string{
		ping,
		tool("echo", "Return the text, padded to test large results.", fmt.Sprintf(`{"type":"object","required":["text"],"properties":{
			"text":{"type":"string"},"padding":{"type":"integer","minimum":0,"maximum":%d,"description":"bytes to add"}}}`, maxPadding)),
		tool("slow_echo", "Return the text after a wait, to test timeouts.", fmt.Sprintf(`{"type":"object","required":["text","seconds"],"properties":{
			"text":{"type":"string"},"seconds":{"type":"number","minimum":0,"maximum":%d},
			"quiet":{"type":"boolean","description":"send no progress while waiting"}}}`, maxSeconds)),
		tool("counter", "Say how many calls this process has received and since when it has run, which shows whether it restarted.", noArguments),
	}, p.badTools())
}

func (p *Probe) badTools() (tools []string) {
	for name, definition := range map[string]func() string{
		"duplicate-tool": func() string {
			return tool("echo", "Another tool of the same name.", `{"type":"object","required":["a"],"properties":{}}`)
		},
		"name-rejected": func() string { return tool("files.read", "A name that MCP allows.", noArguments) },
		"schema-rejected": func() string {
			return tool("choose", "A choice at the root.", `{"type":"object","properties":{},"oneOf":[{"required":["a"]},{"required":["b"]}]}`)
		},
		"catalog-large": func() string { return tool("verbose", strings.Repeat("It goes on and on. ", 6000), noArguments) },
	} {
		if p.does(name) {
			tools = append(tools, definition())
		}
	}
	for i := 0; p.does("too-many-tools") && i < toolrules.MaxTools; i++ {
		tools = append(tools, tool(fmt.Sprintf("filler_%03d", i), "One of many.", noArguments))
	}
	slices.Sort(tools)
	return tools
}

func (p *Probe) list(req *serve.Request) serve.Response {
	tools := mcpwire.Field("tools", jsontext.Value("["+strings.Join(p.tools(), ",")+"]"))
	switch {
	case p.does("list-failed"):
		return serve.Errorf(mcpwire.CodeInternalError, "the probe was told to fail its listing")
	case p.does("paging-loop"):
		return serve.Result(tools, mcpwire.Field("nextCursor", mcpwire.Quote("again")))
	case p.does("paging-empty-cursor") && req.Params.Get("cursor") == nil:
		return serve.Result(tools, mcpwire.Field("nextCursor", mcpwire.Quote("")))
	case p.does("paging-empty-cursor"):
		return serve.Result(mcpwire.Field("tools", jsontext.Value("[]")))
	}
	return serve.Result(tools)
}

type arguments struct {
	Text    string  `json:"text"`
	Padding int     `json:"padding"`
	Seconds float64 `json:"seconds"`
	Quiet   bool    `json:"quiet"`
}

func (p *Probe) call(ctx context.Context, req *serve.Request) serve.Response {
	stamp := fmt.Sprintf("call %d of run %s", p.calls.Add(1), p.run)
	overlapping := p.running.Add(1) > 1
	defer p.running.Add(-1)
	var args arguments
	if raw := req.Params.Get("arguments"); raw != nil {
		if err := json.Unmarshal(raw, &args, ledger.Lenient); err != nil {
			return failure("the arguments do not fit the schema: %v", err)
		}
	}
	if args.Seconds < 0 || args.Seconds > maxSeconds || args.Padding < 0 || args.Padding > maxPadding {
		return failure("seconds must be from 0 to %d, and padding from 0 to %d", maxSeconds, maxPadding)
	}
	if response, done := p.miscall(ctx, req, overlapping); done {
		return response
	}
	switch name := req.Params.Text("name"); name {
	case "ping":
		return text(mcpwire.Quote("pong"), mcpwire.Quote(stamp))
	case "counter":
		return text(mcpwire.Quote(fmt.Sprintf("%s, process %d, running since %s (%s)",
			stamp, os.Getpid(), p.started.UTC().Format(time.RFC3339), time.Since(p.started).Round(time.Second))))
	case "slow_echo":
		work(ctx, req, time.Duration(args.Seconds*float64(time.Second)), args.Quiet)
		fallthrough
	case "echo":
		return text(mcpwire.Quote(args.Text+strings.Repeat(".", args.Padding)), mcpwire.Quote(stamp))
	default:
		return serve.Errorf(mcpwire.CodeInvalidParams, "there is no tool %.100q", name)
	}
}

// work takes this long, and reports progress at least five times and once a second.
func work(ctx context.Context, req *serve.Request, total time.Duration, quiet bool) {
	steps := max(5, int(total/time.Second))
	for step := range steps {
		if !quiet {
			req.Progress(mcpwire.Object{mcpwire.Field("progress", fmt.Append(nil, step)), mcpwire.Field("total", fmt.Append(nil, steps))})
		}
		if !mcpwire.Sleep(ctx, total/time.Duration(steps)) {
			return
		}
	}
}

// text is a result with a block for each JSON string.
func text(texts ...jsontext.Value) serve.Response {
	var blocks []string
	for _, t := range texts {
		blocks = append(blocks, `{"type":"text","text":`+string(t)+`}`)
	}
	return serve.Result(mcpwire.Field("content", jsontext.Value("["+strings.Join(blocks, ",")+"]")))
}

func failure(format string, args ...any) serve.Response {
	return serve.Result(text(mcpwire.Quote(fmt.Sprintf(format, args...))).Members.With("isError", jsontext.Value("true"))...)
}
