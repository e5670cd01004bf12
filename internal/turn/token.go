package turn

import (
	"context"
	"slices"

	"waybill/internal/access"
	"waybill/internal/ledger"
)

// signed returns events as those of the token that ctx bears. A turn acts with the
// token that last started it or spoke in it, so no token can borrow a wider one's
// tools by writing to its conversation.
func signed(ctx context.Context, events []ledger.Event, tokenBefore string) []ledger.Event {
	steers := func(e ledger.Event) bool { return is[*ledger.TurnStarted](e) || is[*ledger.MessageReceived](e) }
	if token := access.From(ctx).ID(); token != tokenBefore && slices.ContainsFunc(events, steers) {
		return append(events, ledger.Event{Body: &ledger.TokenChanged{Token: token}})
	}
	return events
}

// adopt makes an imported event the importer's, whoever the file says it is from.
func adopt(e ledger.Event, token *access.Token) {
	switch b := e.Body.(type) {
	case *ledger.ConversationCreated:
		b.Owner = token.Owner()
	case *ledger.TokenChanged:
		b.Token = token.ID()
	case *ledger.ServersLent:
		b.Node = ""
	case *ledger.CallReceived:
		b.Owner, b.Token = token.Owner(), token.ID()
	}
}
