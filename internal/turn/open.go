package turn

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/access"
	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/mcpwire"
	"waybill/internal/model"
)

// ErrDiverged says that a conversation cannot go on as its caller wants it to.
var ErrDiverged = errors.New("the conversation has moved on")

// ErrStarted says that another try at the same exchange has started its turn.
var ErrStarted = errors.New("the exchange has a turn already")

var (
	errNoReturn   = fault.New(fault.Client, "caller-gone", "the caller did not come back to go on from this call")
	errNotReached = fault.New(fault.Client, "caller-gone", "the call was to run when the caller came back, and it did not")
)

// An Opening is a request to the Messages API, in the terms of a turn.
type Opening struct {
	Brief Brief
	Model string
	Tools []OfferedTool
	// Said holds the user's new messages.
	Said  []model.Message
	Loans Loans
}

// Open starts the conversation id, and its first turn. The error may be ErrStarted.
func (e *Engine) Open(ctx context.Context, id string, created ledger.ConversationCreated, o Opening) error {
	offer := offerChanges(nil, o.Tools)
	offer.Body.(*ledger.ToolsOffered).System = created.System
	created.Owner = access.From(ctx).Owner()
	events := signed(ctx, append([]ledger.Event{{Body: &created}, offer}, o.events()...), "")
	events = append(events, e.lent(o.Loans)...)
	e.swapLoans(id, o.Loans)
	if err := e.store.Append(ctx, id, 0, events...); err != nil {
		if e.swapLoans(id, nil).Close(); errors.Is(err, ledger.ErrConflict) {
			return ErrStarted
		}
		return err
	}
	e.Wake(id)
	return nil
}

// Continue starts a turn that goes on from the reply at tip. results answers that
// reply's calls to the caller. A call that has run is never run again, even if
// another turn has gone on from there before. The error may be ErrDiverged
// or ErrStarted.
func (e *Engine) Continue(ctx context.Context, id string, tip ledger.Seq, results map[string]jsontext.Value, o Opening) error {
	opening := o.events()
	return e.updateLending(ctx, id, o.Loans, func(s *state) (events []ledger.Event, err error) {
		from := s.bySeq[tip]
		if s.started[o.Brief.Exchange] > 0 {
			return nil, ErrStarted
		}
		if s.Active || from.reply() == nil {
			return nil, ErrDiverged
		}
		if events, err = s.answerCaller(from, results); err != nil {
			return nil, err
		}
		if s.tip() != from {
			events = append(s.abandon(), events...)
		}
		if s.tip() != from || len(s.trailing()) > 0 {
			events = append(events, ledger.Event{Body: &ledger.Branched{To: tip}})
		}
		if s.Model != o.Model {
			events = append(events, ledger.Event{Body: &ledger.ConversationUpdated{Model: &o.Model}})
		}
		offer := offerChanges(from, o.Tools)
		if change := offer.Body.(*ledger.ToolsOffered); change.Added+len(change.Removed) > 0 {
			events = append(events, offer)
		}
		return append(events, opening...), nil
	})
}

// events must be called while o still holds its loans.
func (o Opening) events() (events []ledger.Event) {
	for _, m := range o.Said {
		events = append(events, ledger.Event{Body: &ledger.MessageReceived{Text: m.Text, Attachments: m.Attachments}, Payload: m.Native})
	}
	o.Brief.Lent = slices.Sorted(maps.Keys(o.Loans))
	brief, _ := json.Marshal(o.Brief, ledger.Lenient) // Its only raw JSON has been checked by mcpwire.
	return append(events, ledger.Event{Body: &ledger.TurnStarted{}, Payload: brief})
}

func (s *state) answerCaller(from *message, results map[string]jsontext.Value) (events []ledger.Event, err error) {
	for _, part := range callsOf(from.reply()) {
		c, result := s.calls[part.Call], results[part.Call]
		switch {
		case c.Server != CallerServer, c.State == ledger.Failed:
		case !c.State.Ended() && result != nil:
			answer := &ledger.CallAnswered{IsError: mcpwire.Members(result).True("isError")}
			events = append(events, ledger.Event{Call: c.ID, Body: answer, Payload: result})
		case result == nil || !bytes.Equal(c.Result, result):
			return nil, ErrDiverged
		}
	}
	return events, nil
}

// offerChanges returns the ToolsOffered that makes tools of what was offered up to last.
func offerChanges(last *message, tools []OfferedTool) ledger.Event {
	offered := offeredUpTo(last)
	var added []OfferedTool
	for _, tool := range withOwnTools(tools) {
		// A caller's SDK may write the same definition in another way.
		definition, _ := json.Marshal(tool, ledger.Lenient)
		_ = (*jsontext.Value)(&definition).Canonicalize(ledger.Lenient)
		digest := sha256.Sum256(definition)
		if tool.Digest = hex.EncodeToString(digest[:8]); offered[tool.Name] != tool.Digest {
			added = append(added, tool)
		}
		delete(offered, tool.Name)
	}
	payload, _ := json.Marshal(added, ledger.Lenient)
	return ledger.Event{Body: &ledger.ToolsOffered{Added: len(added), Removed: slices.Sorted(maps.Keys(offered))}, Payload: payload}
}

// offeredUpTo returns the digests of the tools on offer at a message, by name.
func offeredUpTo(last *message) map[string]string {
	var path []*message
	for m := last; m != nil; m = m.parent {
		path = append(path, m)
	}
	offered := map[string]string{}
	for _, m := range slices.Backward(path) {
		for _, e := range m.lead {
			if offer, ok := e.Body.(*ledger.ToolsOffered); ok {
				for _, tool := range addedBy(e) {
					offered[tool.Name] = tool.Digest
				}
				for _, name := range offer.Removed {
					delete(offered, name)
				}
			}
		}
	}
	return offered
}

// withOwnTools adds those of Waybill's tools that are needed and not overruled.
func withOwnTools(tools []OfferedTool) []OfferedTool {
	add := func(own model.Tool, needs func(OfferedTool) bool) {
		if slices.ContainsFunc(tools, needs) && !slices.ContainsFunc(tools, func(t OfferedTool) bool { return t.Name == own.Name }) {
			tools = append(slices.Clip(tools), OfferedTool{Tool: own})
		}
	}
	add(resultTool, func(t OfferedTool) bool { return t.Server != CallerServer })
	add(searchTool, func(t OfferedTool) bool { return t.Deferred })
	return tools
}

// Rejoin finds the turn of an exchange, and goes on with it if it failed or lacked
// the caller's loans. It returns the Seq at which the turn last started, or 0 if it
// never did.
func (e *Engine) Rejoin(ctx context.Context, id, exchange string, loans Loans) (started ledger.Seq, err error) {
	err = e.updateLending(ctx, id, loans, func(s *state) ([]ledger.Event, error) {
		started = s.started[exchange]
		switch {
		case started == 0 || s.brief.Exchange != exchange:
			return nil, ErrDiverged
		case s.Active:
			return nil, nil
		case s.turn.outcome == ledger.TurnFailed, s.Fault != nil && s.Fault.Code == CodeLoanMissing:
			started = s.Seq + 1
			return []ledger.Event{{Body: &ledger.TurnStarted{}}}, nil
		}
		return nil, ErrDiverged
	})
	if errors.Is(err, ErrDiverged) || fault.Is(err, ledger.CodeNotFound) {
		err = nil
	}
	return started, err
}

// Abandon ends the calls that wait between turns for a caller who has not come back.
func (e *Engine) Abandon(ctx context.Context, id string) error {
	return e.update(ctx, id, func(s *state) ([]ledger.Event, error) {
		if s.Active {
			return nil, nil
		}
		return s.abandon(), nil
	})
}

func (s *state) abandon() (events []ledger.Event) {
	for _, c := range s.open {
		end := &ledger.CallEnded{State: ledger.Cancelled, Fault: errNotReached}
		if c.Sends > 0 {
			end = &ledger.CallEnded{State: ledger.Unknown, Fault: errNoReturn}
		}
		events = append(events, ledger.Event{Call: c.ID, Body: end})
	}
	return events
}
