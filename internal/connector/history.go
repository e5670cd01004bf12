package connector

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/ledger"
	"waybill/internal/mcpwire"
	"waybill/internal/model"
	"waybill/internal/model/toolrules"
	"waybill/internal/turn"
	"waybill/internal/upstream"
)

// A call's id in the Messages API is Waybill's, under the prefix of its kind of block.
const (
	ownPrefix    = "call_"
	mcpPrefix    = "mcptoolu_"
	callerPrefix = "toolu_"
	searchPrefix = "srvtoolu_"
)

func shownID(prefix, call string) string { return prefix + strings.TrimPrefix(call, ownPrefix) }

func ownID(shown string) string {
	_, id, _ := strings.Cut(shown, "_")
	return ownPrefix + id
}

// split returns the messages up to the last of the assistant's, and those after it.
func (r *request) split() (past, fresh []message) {
	i := len(r.Messages)
	for i > 0 && r.Messages[i-1].Role != "assistant" {
		i--
	}
	return r.Messages[:i], r.Messages[i:]
}

// fingerprint is the same for a history and for what a caller's SDK makes of it, and
// differs if the caller has changed anything that the model would read.
func (r *request) fingerprint(messages []message, shelf *mcpwire.Shelf) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q", r.System.said().Text)
	for _, s := range r.Servers {
		fmt.Fprintf(sum, "%q%q", s.Name, s.URL)
	}
	role := ""
	for _, m := range messages {
		if m.Role != role {
			role = m.Role
			fmt.Fprintf(sum, "\x00%s\x00", role)
		}
		m.Content.describe(sum, shelf)
	}
	return r.owned(hex.EncodeToString(sum.Sum(nil)))
}

func (c content) describe(w io.Writer, shelf *mcpwire.Shelf) {
	for _, block := range c {
		switch kind := block.Text("type"); kind {
		case "thinking", "redacted_thinking", listingType:
		case "text":
			writeText(w, shelf.Value(block.Get("text")))
		default:
			fmt.Fprintf(w, "\x00%q%q%q%q%t%s%s", kind, block.Text("id"), block.Text("tool_use_id"), block.Text("tool_name"),
				block.True("is_error"), canonical(block.Get("input")), canonical(block.Get("source")))
			inner, _ := readContent(block.Get("content"))
			inner.describe(w, shelf)
		}
	}
}

// writeText writes the string that raw holds, a stretch at a time.
func writeText(w io.Writer, raw jsontext.Value) {
	const stretch, longestEscape = 64 << 10, len(`\u0000`)
	if raw.Kind() != '"' {
		return
	}
	for rest := raw[1 : len(raw)-1]; len(rest) > 0; {
		n := min(stretch, len(rest))
		for n < len(rest) && (!utf8.RuneStart(rest[n]) || slices.Contains(rest[n-longestEscape:n], '\\')) {
			n++
		}
		_, _ = io.WriteString(w, mcpwire.Text(slices.Concat(raw[:1], rest[:n], raw[:1])))
		rest = rest[n:]
	}
}

func canonical(raw jsontext.Value) jsontext.Value {
	raw = raw.Clone()
	_ = raw.Canonicalize(ledger.Lenient) // What is absent stays so.
	return raw
}

// resultsIn returns the results that messages hold, by the id of their call.
func resultsIn(messages []message) map[string]model.Result {
	results := map[string]model.Result{}
	for _, m := range messages {
		for _, block := range m.Content {
			if isResult(block) {
				results[block.Text("tool_use_id")] = readResult(block)
			}
		}
	}
	return results
}

// A retelling splits the merged messages of a history that Waybill has no
// conversation for back into the rounds that a model was sent.
type retelling struct {
	*Connector
	ref     string
	results map[string]model.Result
	seen    map[string]bool
	rounds  []turn.Round
	// owed holds the results of calls that the last response left unrun.
	owed content
}

func (c *Connector) retell(ctx context.Context, r *request) (*retelling, error) {
	t := &retelling{Connector: c, ref: r.ref, results: resultsIn(r.Messages), seen: map[string]bool{}, rounds: []turn.Round{{}}}
	past, _ := r.split()
	for i, m := range past {
		if m.Role != "assistant" {
			input := &t.rounds[len(t.rounds)-1].Input
			input.Messages = append(input.Messages, m.said()...)
			continue
		}
		for _, reply := range replies(m.Content) {
			if err := t.addReply(ctx, reply); err != nil {
				return nil, invalid("messages.%d: %v", i, err)
			}
		}
	}
	for id := range t.results {
		if !t.seen[id] {
			return nil, invalid("messages: the result for %q answers no tool_use block", id)
		}
	}
	return t, nil
}

// replies cuts a merged message at its results, and leaves out those and its listings.
func replies(merged content) (replies []content) {
	var reply content
	for _, block := range merged {
		switch {
		case block.Text("type") == listingType:
		case !isResult(block):
			reply = append(reply, block)
		case len(reply) > 0:
			replies, reply = append(replies, reply), nil
		}
	}
	if len(reply) > 0 {
		replies = append(replies, reply)
	}
	return replies
}

func (t *retelling) addReply(ctx context.Context, blocks content) error {
	var round turn.Round
	for i, block := range blocks {
		id, name, kind := block.Text("id"), block.Text("name"), block.Text("type")
		switch {
		case kind == "mcp_tool_use":
			name = upstream.Alias(block.Text("server_name"), name)
		case kind == "server_tool_use" && strings.HasPrefix(name, searchTypes):
			name = turn.SearchTool
		case kind != "tool_use":
			continue
		}
		result, answered := t.results[id]
		switch {
		case t.seen[id] || !toolrules.Plain(id, "_-") || block.Get("input").Kind() != '{':
			return fmt.Errorf("a %s block needs an id of its own and an object as its input", kind)
		case !answered && kind == "tool_use":
			return fmt.Errorf("tool_use ids were found without tool_result blocks immediately after: %s", id)
		case !answered && kind == "mcp_tool_use":
			t.owed = append(t.owed, t.owedResult(ctx, id))
			result = readResult(t.owed[len(t.owed)-1])
		}
		result.Call, t.seen[id] = id, true
		round.Input.Results = append(round.Input.Results, result)
		blocks[i] = mcpwire.Object{field("type", "tool_use"), field("id", id), field("name", name), mcpwire.Field("input", block.Get("input"))}
	}
	reply, native := model.FromMessages(t.ref, blocks.values())
	round.Reply, round.Native = &reply, native
	t.rounds = append(t.rounds, round)
	return nil
}

// owedResult runs nothing, since a history is only the caller's word and the call
// may have run on another branch of it. It gives what the record says.
func (t *retelling) owedResult(ctx context.Context, id string) mcpwire.Object {
	text := "The call was not run. Make it again if it is still needed."
	if call, err := t.Dispatcher.Find(ctx, ownID(id)); err == nil {
		switch record := call.Record(); {
		case record.Door != ledger.DoorConnector:
		case record.State.Ended():
			return resultBlock(&record, nil)
		case record.Sends > 0:
			text = "The call is running for another request. Check whether it took effect before repeating it."
		}
	}
	return mcpResult(id, true, content{textBlock(text)})
}

// title is the first thing that the user said.
func (r *request) title() string {
	i := slices.IndexFunc(r.Messages, func(m message) bool { return m.Role == "user" })
	var first ledger.Conversation
	if i >= 0 {
		first.Apply("", ledger.Event{Body: &ledger.MessageReceived{Text: r.Messages[i].Content.said().Text}})
	}
	return first.Title
}
