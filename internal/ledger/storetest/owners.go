package storetest

import "waybill/internal/ledger"

func ownersAreToldApart(s *suite) {
	owners := []string{"", "ada", "bob"}
	conversations, calls := map[string]string{}, map[string]string{}
	for _, owner := range owners {
		conversations[owner], calls[owner] = ledger.NewConversationID(), ledger.NewCallID()
		s.extend(conversations[owner],
			ledger.Event{Body: &ledger.ConversationCreated{Door: ledger.DoorChat, Owner: owner}},
			ledger.Event{Body: &ledger.MessageReceived{Text: "the same words"}})
		s.extend(calls[owner], ledger.Event{Call: calls[owner], Body: &ledger.CallReceived{Door: ledger.DoorGateway, Owner: owner, Server: "files", Tool: "read", State: ledger.Queued}})
	}
	s.equal(len(s.calls(ledger.CallFilter{})), len(owners))
	for _, owner := range owners {
		// The index is asked in between, so this changes a row that it has.
		s.extend(calls[owner], ledger.Event{Call: calls[owner], Body: &ledger.CallSent{}})
		for _, filter := range []ledger.CallFilter{{}, {Server: "files"}, {Tool: "read"}, {States: ledger.OpenStates}, {IDs: []string{calls[""], calls["ada"], calls["bob"]}}} {
			filter.Owner = &owner
			s.equal(s.calls(filter), []string{calls[owner]})
		}
		listed, err := s.store.Conversations(s.Context(), ledger.ConversationFilter{Owner: &owner})
		s.check(err)
		matches, err := s.store.Search(s.Context(), owner, "same", 1)
		s.check(err)
		s.equal([]int{len(listed), len(matches)}, []int{1, 1})
		s.equal([]string{listed[0].ID, matches[0].Conversation}, []string{conversations[owner], conversations[owner]})
	}
}
