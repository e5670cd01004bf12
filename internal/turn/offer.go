package turn

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"waybill/internal/dispatch"
	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/mcpwire"
	"waybill/internal/model"
	"waybill/internal/upstream"
)

const (
	// Tools are deferred when there are more than maxLoaded, or their definitions
	// would take more than one part in loadedShare of the context.
	maxLoaded   = 40
	loadedShare = 10
	// maxInstructions is how much of one server's instructions the model is given.
	maxInstructions = 4000
)

// An OfferedTool is one entry in the payload of a ToolsOffered.
type OfferedTool struct {
	model.Tool
	// Server and Original are where calls go. Waybill's own tools have neither.
	Server   string `json:"server,omitempty"`
	Original string `json:"tool,omitempty"`
	// Digest tells when the server changes the definition.
	Digest string `json:"digest,omitempty"`
}

// offer returns the events that tell the model which tools it has, and which
// servers it lacks, as far as it does not know.
func (p *prompt) offer(s *state, catalog *upstream.Catalog) (events []ledger.Event) {
	if s.brief != nil && p.transcript != nil {
		return nil
	}
	for _, listing := range catalog.Servers {
		if listing.Fault == nil {
			continue
		}
		missing := *listing.Fault
		if missing.Code != upstream.FaultStarting {
			missing.Message = fmt.Sprintf("server %q is unavailable: %s", listing.Server, missing.Message)
		}
		if !slices.Contains(s.turn.noticed, missing.Message) {
			events = append(events, ledger.Event{Body: &ledger.NoticeAdded{Fault: &missing}})
		}
	}
	if p.transcript != nil && p.catalogVersion == catalog.Version {
		return events
	}
	added, removed := p.toolChanges(catalog)
	if p.transcript != nil && len(added)+len(removed) == 0 {
		p.catalogVersion = catalog.Version
		return events
	}
	offer := &ledger.ToolsOffered{Added: len(added), Removed: removed}
	if p.transcript == nil {
		offer.System = systemPrompt(s.created.System, catalog, slices.ContainsFunc(added, func(t OfferedTool) bool { return t.Deferred }))
	}
	payload, _ := json.Marshal(added, ledger.Lenient) // Its only raw JSON has been checked by mcpwire.
	return append(events, ledger.Event{Body: offer, Payload: payload})
}

// toolChanges compares the catalog with what was offered. The tools of a server
// that is only away stay, so that its return changes nothing.
func (p *prompt) toolChanges(catalog *upstream.Catalog) (added []OfferedTool, removed []string) {
	var all []model.Tool
	away := map[string]bool{}
	for _, listing := range catalog.Servers {
		away[listing.Server] = listing.Fault != nil
		for _, t := range listing.Tools {
			tool := offerOf(t)
			if all = append(all, tool.Tool); p.offered[tool.Name].Digest != tool.Digest {
				added = append(added, tool)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.offered)) {
		if server := p.offered[name].Server; server != "" && !away[server] && catalog.Tool(name) == nil {
			removed = append(removed, name)
		}
	}
	if len(added) == 0 {
		return nil, removed
	}
	own := []model.Tool{resultTool}
	if len(all) > maxLoaded || model.Tokens(all) > p.model.Window/loadedShare {
		for i := range added {
			before, known := p.offered[added[i].Name]
			added[i].Deferred = !known || before.Deferred
		}
		own = append(own, searchTool)
	}
	for _, tool := range own {
		if _, known := p.offered[tool.Name]; !known {
			added = append(added, OfferedTool{Tool: tool})
		}
	}
	return added, removed
}

func offerOf(t *upstream.Tool) OfferedTool {
	digest := sha256.Sum256(append([]byte(t.Description), t.InputSchema...))
	return OfferedTool{model.Tool{Name: t.Alias, Description: t.Description, InputSchema: t.InputSchema}, t.Server, t.Name, hex.EncodeToString(digest[:8])}
}

func systemPrompt(system string, catalog *upstream.Catalog, deferred bool) string {
	sections := []string{system}
	var counts []string
	for _, listing := range catalog.Servers {
		counts = append(counts, fmt.Sprintf("%s (%d)", listing.Server, len(listing.Tools)))
		if text := listing.Info.Instructions; text != "" {
			sections = append(sections, fmt.Sprintf("The MCP server %q says of its tools:\n%s", listing.Server, head(text, maxInstructions)))
		}
	}
	if deferred {
		sections = append(sections, "You have more tools than are shown, on these servers: "+strings.Join(counts, ", ")+
			". Find the ones you need with "+searchTool.Name+", and then call them.")
	}
	return strings.TrimSpace(strings.Join(sections, "\n\n"))
}

// receive opens a call that the model made. One that needs no server, or can go
// to none, ends in the same commit.
func (r runner) receive(s *state, c model.Call, catalog *upstream.Catalog) []ledger.Event {
	tool, known := r.prompt.offered[c.Name]
	if tool.Server != "" && tool.Server != CallerServer && c.Fault == nil {
		return r.dispatcher.Receive(c.ID, dispatch.Request{
			Door: s.Door, Owner: s.Owner, Token: s.token, Server: tool.Server, Repaired: c.Repaired,
			Upstream: upstream.Request{Params: upstream.CallParams(tool.Original, c.Arguments)},
		})
	}
	received := &ledger.CallReceived{
		Door: s.Door, Owner: s.Owner, Token: s.token,
		Server: cmp.Or(tool.Server, ownServer), Tool: cmp.Or(tool.Original, c.Name), State: ledger.Queued,
	}
	outcome := ledger.Event{Call: c.ID}
	switch arguments := mcpwire.Members(c.Arguments); {
	case c.Fault != nil:
		outcome.Body = &ledger.CallEnded{State: ledger.Failed, Fault: c.Fault}
	case tool.Server == CallerServer:
		outcome.Body = &ledger.CallSent{}
	case known && c.Name == searchTool.Name && s.brief != nil:
		outcome.Body, outcome.Payload = &ledger.CallAnswered{}, r.prompt.searchOffered(arguments)
	case known && c.Name == searchTool.Name:
		outcome.Body, outcome.Payload = &ledger.CallAnswered{}, r.search(catalog, arguments)
	case known && c.Name == resultTool.Name:
		text, isError := r.prompt.readResult(s, arguments)
		outcome.Body, outcome.Payload = &ledger.CallAnswered{IsError: isError}, dispatch.TextResult(text, isError)
	default:
		unknown := fault.New(fault.Model, "unknown-tool", "no tool is named %q", c.Name)
		if near := catalog.Suggest(c.Name); len(near) > 0 {
			unknown = unknown.WithRemedy("the nearest names are %s", strings.Join(near, ", "))
		}
		outcome.Body = &ledger.CallEnded{State: ledger.Failed, Fault: unknown}
	}
	return []ledger.Event{{Call: c.ID, Body: received, Payload: c.Arguments}, outcome}
}
