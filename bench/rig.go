package main

import (
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/contract"
	"waybill/internal/testserver"
	"waybill/test/harness"
)

// The servers of a rig. All are desks, and only the catalog has more than a desk's own tools.
const (
	deskServer    = "desk"
	catalogServer = "catalog"
	askingServer  = "asking" // its calls need approval
	httpServer    = "remote"
	oldServer     = "old"    // HTTP+SSE
	lockedServer  = "locked" // it wants a login
)

// A rig is a daemon on a seeded ledger, with its servers and its model, and the
// place on a sheet where figures go.
type rig struct {
	*scope
	size
	d     *harness.Daemon
	model *obedientModel
	// entries holds the config entry of each server.
	entries map[string]harness.Object
	// long is the id of the longest conversation, which no part changes.
	long string

	repeats         int
	sheet           *sheet
	heading, column string
	// last is the row that was timed last.
	last string
	// timed holds the names of routes and commands.
	timed    map[string]bool
	commands []string
}

func newRig(s *scope, z size, data, profile string) *rig {
	stdio := func(tools int, approval string) harness.Object {
		list := writeJSON(s, jsontext.Value(deskTools(tools)))
		return harness.Object{"command": self(s), "args": []string{"server", "--tools", list}, "approval": approval}
	}
	remote := func(transport string, handler http.Handler) harness.Object {
		server := httptest.NewServer(handler)
		s.Cleanup(server.Close)
		return harness.Object{"type": transport, "url": server.URL + "/mcp"}
	}
	desk := replier(newDesk(deskTools(ownTools)).appendReply)
	r := &rig{scope: s, size: z, model: serveObedientModel(s), timed: map[string]bool{}, entries: map[string]harness.Object{
		deskServer: stdio(ownTools, "allow"), catalogServer: stdio(z.tools, "allow"), askingServer: stdio(ownTools, "ask"),
		httpServer: remote("http", desk), oldServer: remote("sse", &sseServer{reply: desk}), lockedServer: remote("http", new(testserver.Authority).Wrap(desk)),
	}}
	r.d = serveWaybill(s, harness.Options{Config: r.config(), Env: modelEnv(r.model.url), Data: data}, profile)
	r.commands = commandsUnder(r.d)
	found := ask(r, contract.Search, contract.SearchQuery{Q: rareWord}).Matches
	if len(found) != 1 {
		s.Fatalf("the ledger is not one that this benchmark seeded")
	}
	r.long = found[0].Conversation
	return r
}

func (r *rig) config(servers ...string) harness.Object {
	entries := map[string]harness.Object{}
	for _, name := range servers {
		entries[name] = r.entries[name]
	}
	return harness.Object{"model": "anthropic/" + modelName, "mcpServers": entries, "gateway": harness.Object{"toolSearch": true}}
}

// use leaves the daemon with just these servers, each of which has been listed or wants a login.
func (r *rig) use(servers ...string) {
	list := func() []contract.Server { return ask(r, contract.ListServers, none{}).Servers }
	if !slices.EqualFunc(list(), slices.Sorted(slices.Values(servers)), func(s contract.Server, name string) bool { return s.Name == name }) {
		r.d.Configure(r.config(servers...))
		r.d.Stop() // A restart is quicker than the daemon's next look at the file.
		r.d.Start()
	}
	harness.Eventually(r, "the daemon to have its servers", func() bool {
		return !slices.ContainsFunc(list(), func(s contract.Server) bool { return s.Tools == 0 && s.State != contract.ServerLogin })
	})
}
