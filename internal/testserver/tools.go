package testserver

import (
	"context"
	rawjson "encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"waybill/internal/ledger"
)

type arguments struct {
	Progress int    `json:"progress"`
	Hold     string `json:"hold"`
	Crash    bool   `json:"crash"`
	Size     int    `json:"size"`
	Name     string `json:"name"`
	Rounds   int    `json:"rounds"`
}

type handler func(*mcp.CallToolRequest, arguments) *mcp.CallToolResult

// An instance is one process's or session's server.
type instance struct {
	*mcp.Server
	dir   folder
	count atomic.Int64
}

func newInstance(dir folder, o Options) *instance {
	subscribed := func(context.Context, *mcp.SubscribeRequest) error { return nil }
	unsubscribed := func(context.Context, *mcp.UnsubscribeRequest) error { return nil }
	options := &mcp.ServerOptions{PageSize: o.PageSize, SubscribeHandler: subscribed, UnsubscribeHandler: unsubscribed}
	if o.Legacy {
		options.SupportedProtocolVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
	}
	s := &instance{Server: mcp.NewServer(&mcp.Implementation{Name: "testserver", Version: "1"}, options), dir: dir}
	s.add("echo", "Returns its arguments.", true, echo)
	s.add("read", "Reads a record.", true, sized)
	s.add("write", "Writes a record.", false, s.write)
	s.add("fail", "Always fails.", true, fail)
	s.add("count", "Counts how often it is called.", false, s.countUp)
	s.add("env", "Lists the environment.", true, env)
	s.add("ask", "Asks for a name and greets it.", false, ask)
	s.add("add_tool", "Adds a tool.", false, s.addTool)
	s.add("spawn", "Starts a stubborn child.", false, spawn)
	for i := range o.Fillers {
		s.add(fmt.Sprint("filler_", i), fmt.Sprintf("Looks up an entry in register number %d.", i), true, sized)
	}
	s.AddResource(&mcp.Resource{URI: Resource, Name: "record"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: Resource, Text: "the record"}}}, nil
	})
	s.AddPrompt(&mcp.Prompt{Name: "greeting"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Say hello."}}}}, nil
	})
	return s
}

// Resource is the server's one resource, which each write updates. Its one prompt is "greeting".
const Resource = "test://record"

func (s *instance) add(name, description string, readOnly bool, run handler) {
	tool := &mcp.Tool{
		Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly},
		InputSchema: rawjson.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`),
	}
	s.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.dir.record(Received, name, req.Params.Arguments)
		var args arguments
		if err := json.Unmarshal(req.Params.Arguments, &args, ledger.Lenient); err != nil {
			return nil, fmt.Errorf("the arguments are missing or wrong: %w", err)
		}
		if err := s.obey(ctx, req, args); err != nil {
			s.dir.record(Cancelled, name, req.Params.Arguments)
			return nil, err
		}
		if round, _ := strconv.Atoi(req.Params.RequestState); round < args.Rounds {
			return &mcp.CallToolResult{RequestState: strconv.Itoa(round + 1), InputRequests: mcp.InputRequestMap{"roots": &mcp.ListRootsParams{}}}, nil //nolint:staticcheck // Servers still ask for roots.
		}
		defer s.dir.record(Finished, name, req.Params.Arguments)
		return run(req, args), nil
	})
}

// obey does what any tool can be told to.
func (s *instance) obey(ctx context.Context, req *mcp.CallToolRequest, args arguments) error {
	for i := range args.Progress {
		_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
			ProgressToken: req.Params.GetProgressToken(), Progress: float64(i + 1), Total: float64(args.Progress), Message: fmt.Sprint("step ", i+1),
		})
	}
	for args.Hold != "" && !exists(s.dir.gate(args.Hold)) && exists(string(s.dir)) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
	}
	if args.Crash && os.Getenv(folderVariable) != "" {
		fmt.Fprintln(os.Stderr, "testserver: crashing as told")
		os.Exit(3)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

func echo(req *mcp.CallToolRequest, _ arguments) *mcp.CallToolResult {
	result := text(string(req.Params.Arguments))
	result.StructuredContent = req.Params.Arguments
	return result
}

func sized(_ *mcp.CallToolRequest, args arguments) *mcp.CallToolResult {
	if args.Size == 0 {
		return text("ok")
	}
	const line = "a line of the record\n"
	return text(strings.Repeat(line, args.Size/len(line)+1)[:args.Size])
}

func (s *instance) write(req *mcp.CallToolRequest, args arguments) *mcp.CallToolResult {
	_ = s.ResourceUpdated(context.Background(), &mcp.ResourceUpdatedNotificationParams{URI: Resource})
	return sized(req, args)
}

func fail(*mcp.CallToolRequest, arguments) *mcp.CallToolResult {
	result := text("it failed")
	result.IsError = true
	return result
}

func (s *instance) countUp(*mcp.CallToolRequest, arguments) *mcp.CallToolResult {
	return text(strconv.FormatInt(s.count.Add(1), 10))
}

func env(*mcp.CallToolRequest, arguments) *mcp.CallToolResult {
	return text(strings.Join(os.Environ(), "\n"))
}

// ask leaves it to the SDK to turn its question into a request for a legacy client.
func ask(req *mcp.CallToolRequest, _ arguments) *mcp.CallToolResult {
	answer, answered := req.Params.InputResponses["who"].(*mcp.ElicitResult)
	switch {
	case !answered:
		return &mcp.CallToolResult{RequestState: "asked", InputRequests: mcp.InputRequestMap{"who": &mcp.ElicitParams{
			Message: "What is your name?", RequestedSchema: rawjson.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`),
		}}}
	case answer.Action != "accept":
		return text(answer.Action)
	}
	return text(fmt.Sprint("Hello, ", answer.Content["name"]))
}

func (s *instance) addTool(_ *mcp.CallToolRequest, args arguments) *mcp.CallToolResult {
	s.add(args.Name, "Was added later.", true, sized)
	return text("ok")
}
