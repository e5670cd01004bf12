package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"waybill/internal/contract"
	"waybill/internal/ledger"
)

func timeLists(r *rig) {
	calls := func(note string, query contract.CallQuery, want int) []ledger.Call {
		found := timed(r, note, contract.ListCalls, query).Calls
		r.want(len(found) == want)
		return found
	}
	calls("", contract.CallQuery{}, page)
	calls("of one tool", contract.CallQuery{Server: "crm", Tool: "update", Limit: 20}, 20)
	oldest := calls("of a server with one old call", contract.CallQuery{Server: rareServer}, 1)[0].ID
	calls("of that server and a common tool", contract.CallQuery{Server: rareServer, Tool: "search"}, 1)
	calls("of a tool that was never called", contract.CallQuery{Tool: "none"}, 0)
	calls("of a common server and a door that it never had", contract.CallQuery{Server: "crm", Door: ledger.DoorConnector}, 0)
	calls("whose outcome is unknown", contract.CallQuery{Door: ledger.DoorGateway, State: []ledger.CallState{ledger.Unknown}}, min(page, (r.calls+499)/1000))
	calls("of a common server that await approval", contract.CallQuery{Server: "crm", State: []ledger.CallState{ledger.AwaitingApproval}}, 0)
	r.want(len(timed(r, "of the oldest call", contract.ReadCall.At(oldest), contract.TrailQuery{}).Events) == 4)
	r.want(len(timed(r, "", contract.ReadStats, contract.StatsQuery{Since: time.Unix(1, 0)}).Servers) >= len(seedServers))
	r.want(len(timed(r, "", contract.ListConversations, contract.ConversationQuery{}).Conversations) >= min(page, r.conversations))
	r.want(len(timed(r, "for a rare word", contract.Search, contract.SearchQuery{Q: rareWord}).Matches) == 1)
	r.want(len(timed(r, "for two common words", contract.Search, contract.SearchQuery{Q: "invoice ord", Limit: 10}).Matches) == 10)
	r.want(len(timed(r, "for one letter", contract.Search, contract.SearchQuery{Q: "t", Limit: 10}).Matches) == 10)
	r.run("calls", "call_")
	r.run("calls show CALL", rareServer, oldest)
	r.run("conversations", "conv_")
	r.run("conversations search WORD", longTitle, rareWord)
	r.run("__complete calls show TYPED, which is Tab in a shell", "call_", "")
}

// timeUpkeep ends by erasing the ledger. The commands work through the routes.
func timeUpkeep(r *rig) {
	for _, op := range []contract.Operation{contract.Backup.Operation, contract.Verify.Operation, contract.Prune.Operation} {
		r.covers(op, "")
	}
	file := filepath.Join(r.TempDir(), "backup")
	var conversations, calls int
	_, err := fmt.Sscanf(r.run("verify", "No damage"), "No damage in %d conversations and %d", &conversations, &calls)
	r.want(err == nil && conversations > r.conversations && calls >= r.calls)
	all := fmt.Sprintf("%d conversations and %d other calls", conversations, calls)
	r.run("backup FILE", all, file)
	r.record("the backup's size, MB", r.megabytes(file))
	r.record("the ledger's size, MB", r.megabytes(filepath.Join(r.d.Data, "waybill.db")))
	r.run("restore FILE --data DIR", all, file, r.TempDir())
	r.run("prune --older-than 0s, which only counts", all)
	r.run("prune --older-than 0s --yes", all)
	r.want(len(ask(r, contract.ListCalls, contract.CallQuery{}).Calls) == 0)
}

func (r *rig) megabytes(path string) float64 {
	info, err := os.Stat(path)
	r.must(err)
	return float64(info.Size()) / 1e6
}
