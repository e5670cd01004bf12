package dispatch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"waybill/internal/config"
	"waybill/internal/contract"
	"waybill/internal/fault"
	"waybill/internal/ledger"
)

// approvalKind is where standing approvals are among the ledger's values. The key
// is "server/tool": a server's name holds no slash.
const approvalKind = "approval"

type standingApprovals struct {
	mu      sync.RWMutex
	granted map[contract.Approval]bool
}

// rule returns Allow, Ask or Deny for a call. Gateway and connector callers have
// prompts of their own, so only conversations ask where no rule is written.
func (d *Dispatcher) rule(request Request, tool string) config.Rule {
	server := d.config.Current().Server(request.Server)
	if server == nil && request.Instance != nil {
		server = request.Instance.Config()
	}
	rule := config.Unset
	if server != nil {
		rule = server.Rule(tool)
	}
	switch {
	case rule == config.Deny:
		return config.Deny
	case rule == config.Allow, rule == config.Unset && request.Door != ledger.DoorChat, request.Approved:
		return config.Allow
	}
	d.standing.mu.RLock()
	defer d.standing.mu.RUnlock()
	if d.standing.granted[contract.Approval{Server: request.Server, Tool: tool}] {
		return config.Allow
	}
	return config.Ask
}

func deniedByRule(server, tool string) *ledger.CallEnded {
	return &ledger.CallEnded{State: ledger.Denied, Fault: fault.New(fault.User, "denied-by-rule", "the config denies tool %q of server %q", tool, server).
		WithRemedy(`its owner can change the server's "approval"`)}
}

// A Decision settles a call that awaits approval.
type Decision struct {
	Allow bool
	// Always also allows the tool's other calls, waiting and to come.
	Always bool
	// Reason tells the caller why the call was denied.
	Reason string
}

// Decide records a person's decision, and returns the call as it then stands. The
// first decision stands: counted is false if the call no longer awaited one.
func (d *Dispatcher) Decide(ctx context.Context, id string, decision Decision) (call ledger.Call, counted bool, err error) {
	c, _, err := d.open(ctx, id)
	if err != nil {
		return call, false, err
	}
	err = c.cursor.Update(ctx, func() ([]ledger.Event, error) {
		if counted = c.record.State == ledger.AwaitingApproval; !counted {
			return nil, nil
		}
		return []ledger.Event{c.record.event(decision.body(), nil)}, nil
	})
	call = c.Record().Call
	if err == nil && counted && decision.Allow && decision.Always {
		err = d.grant(ctx, contract.Approval{Server: call.Server, Tool: call.Tool})
	}
	return call, counted, err
}

func (decision Decision) body() ledger.Body {
	if decision.Allow {
		return &ledger.CallApproved{Always: decision.Always}
	}
	denial := fault.New(fault.User, "denied", "the user denied the call")
	if decision.Reason != "" {
		denial.Message += ": " + decision.Reason
	}
	return &ledger.CallEnded{State: ledger.Denied, Fault: denial}
}

func (d *Dispatcher) grant(ctx context.Context, a contract.Approval) error {
	if err := d.setStanding(ctx, a, []byte("always")); err != nil {
		return err
	}
	waiting, err := d.store.Calls(ctx, ledger.CallFilter{Server: a.Server, Tool: a.Tool, States: []ledger.CallState{ledger.AwaitingApproval}})
	for _, call := range waiting {
		_, _, decideErr := d.Decide(ctx, call.ID, Decision{Allow: true})
		err = errors.Join(err, decideErr)
	}
	return err
}

// Revoke withdraws a standing approval.
func (d *Dispatcher) Revoke(ctx context.Context, a contract.Approval) error {
	return d.setStanding(ctx, a, nil)
}

func (d *Dispatcher) setStanding(ctx context.Context, a contract.Approval, value []byte) error {
	d.standing.mu.Lock()
	defer d.standing.mu.Unlock()
	if err := d.store.SetValue(ctx, approvalKind, a.Server+"/"+a.Tool, value); err != nil {
		return err
	}
	if delete(d.standing.granted, a); value != nil {
		d.standing.granted[a] = true
	}
	return nil
}

// Approvals lists the standing approvals.
func (d *Dispatcher) Approvals() []contract.Approval {
	d.standing.mu.RLock()
	defer d.standing.mu.RUnlock()
	approvals := slices.AppendSeq([]contract.Approval{}, maps.Keys(d.standing.granted))
	slices.SortFunc(approvals, func(a, b contract.Approval) int {
		return cmp.Or(cmp.Compare(a.Server, b.Server), cmp.Compare(a.Tool, b.Tool))
	})
	return approvals
}

func (d *Dispatcher) loadApprovals(ctx context.Context) error {
	values, err := d.store.Values(ctx, approvalKind)
	d.standing.granted = make(map[contract.Approval]bool, len(values))
	for key := range values {
		server, tool, _ := strings.Cut(key, "/")
		d.standing.granted[contract.Approval{Server: server, Tool: tool}] = true
	}
	return err
}
