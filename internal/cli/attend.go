package cli

import (
	"context"
	"errors"
	"io"
	"sync"

	"waybill/internal/cli/client"
	"waybill/internal/cli/show"
	"waybill/internal/contract"
	"waybill/internal/ledger"
)

// An attendant puts to the user what a call waits for: an approval, or the
// questions of its server.
type attendant struct {
	*app
	client *client.Client
	// keyboard is opened only when needed, as a background job that reads is suspended.
	keyboard func() *keyboard
}

func (a *app) newAttendant(c *client.Client) *attendant {
	return &attendant{a, c, sync.OnceValue(func() *keyboard { return openKeyboard(a.err) })}
}

// need names what a call waits for a person to give, or is empty.
func need(call contract.CallDetail) string {
	switch {
	case call.State == ledger.AwaitingApproval:
		return "approval"
	case len(call.Questions) > 0:
		return "answer " + call.Questions[0].Key
	}
	return ""
}

// read returns a call once it has an event after seq, and the Seq of its newest.
func (t *attendant) read(ctx context.Context, id string, after ledger.Seq) (contract.CallDetail, ledger.Seq, error) {
	trail, err := client.Insist(ctx, t.client, contract.ReadCall.At(id), contract.TrailQuery{After: after})
	if err != nil {
		return contract.CallDetail{}, 0, err
	}
	return fold(trail).CallDetail, trail.Events[len(trail.Events)-1].Seq, nil
}

// attend returns once the call waits for nobody. It needs a keyboard.
func (t *attendant) attend(ctx context.Context, id string) error {
	for {
		call, seq, err := t.read(ctx, id, 0)
		if err != nil || need(call) == "" {
			return err
		}
		switch err := t.prompt(ctx, call, seq); {
		case errors.Is(err, errSettled):
			t.err.Println(show.Dim.Of("That was settled elsewhere."))
		case errors.Is(err, io.EOF):
			t.sayHowToSettle(call)
			return exitNeedsPerson
		case err != nil:
			return err
		}
	}
}

var errSettled = errors.New("settled elsewhere")

// prompt asks for what the call needs, until it is given here or anywhere else.
func (t *attendant) prompt(ctx context.Context, call contract.CallDetail, seq ledger.Seq) error {
	asking, withdraw := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer withdraw(nil)
	watching.Go(func() {
		now, err := call, error(nil)
		for err == nil && need(now) == need(call) {
			now, seq, err = t.read(asking, call.ID, seq)
		}
		if err == nil {
			err = errSettled
		}
		withdraw(err)
	})
	if call.State == ledger.AwaitingApproval {
		decision, err := t.askApproval(asking, call)
		if err == nil {
			_, err = client.Insist(ctx, t.client, contract.DecideCall.At(call.ID), decision)
		}
		return err
	}
	answer, err := t.askQuestion(asking, call)
	if err == nil {
		_, err = client.Insist(ctx, t.client, contract.GiveInput.At(call.ID), contract.Input{Key: call.Questions[0].Key, Result: answer})
	}
	return err
}

// askApproval shows the arguments whole, since they are what is being approved.
func (t *attendant) askApproval(ctx context.Context, call contract.CallDetail) (decision contract.Decision, err error) {
	t.err.Println(show.Yellow.Of("? %s needs your approval", show.Tool(call.Call)), "\n", show.Indented(call.Arguments, "  "))
	answer, err := t.keyboard().choose(ctx, "Allow? [y]es, [a]lways, [n]o:", "", "yes", "always", "no")
	decision = contract.Decision{Allow: new(answer != "no"), Always: answer == "always"}
	if answer == "no" {
		decision.Reason, err = t.keyboard().read(ctx, "Why? (optional)")
	}
	return decision, err
}

func (t *attendant) sayHowToSettle(call contract.CallDetail) {
	if call.State == ledger.AwaitingApproval {
		t.err.Printf("%s needs approval.\n  allow it: waybill approve %[2]s\n  deny it:  waybill deny %[2]s\n", show.Tool(call.Call), call.ID)
	} else if len(call.Questions) > 0 {
		for _, f := range t.showQuestion(call).Fields {
			t.err.Println("  ", f.Name, " ", show.Dim.Of("%s", f.Hint()))
		}
		t.err.Printf("  answer it:  waybill answer %[1]s [JSON]\n  decline it: waybill answer %[1]s --decline\n", call.ID)
	}
}

// settle is attend if someone is there, and otherwise says how to go on and ends
// the command.
func (t *attendant) settle(ctx context.Context, call contract.CallDetail) error {
	if t.keyboard() != nil {
		return t.attend(ctx, call.ID)
	}
	t.sayHowToSettle(call)
	return exitNeedsPerson
}
