package model_test

import (
	"fmt"
	"testing"

	"waybill/internal/config"
	"waybill/internal/model"
	"waybill/internal/model/scripted"
)

var finder = model.Tool{Name: "tool_search"}

func deferred(name string) model.Tool {
	return model.Tool{Name: name, InputSchema: []byte(`{"type":"object","properties":{"list":{"type":"array"}}}`), Deferred: true}
}

func TestDeferredToolsAreLoadedByASearch(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		c := newChat(t, api, finder, deferred("early"), deferred("unused"))
		c.apply(func(t *model.Transcript) { t.ChangeTools([]model.Tool{deferred("late")}, nil) })
		reply := c.step(thoughtful(finder.Name, `{}`))
		want(t, "seen before the search", c.seen.Tool("early") != nil || c.seen.Tool("late") != nil, false)
		c.answer(reply, model.Result{Text: "early, late", Found: []string{"early", "late", "gone"}})
		for _, name := range []string{"early", "late"} {
			reply = c.step(thoughtful(name, `{"list":"[1]"}`))
			want(t, name+" is seen", c.seen.Tool(name) != nil, true)
			want(t, "call", reply.Calls[0].Name+string(reply.Calls[0].Arguments), name+`{"list":[1]}`)
			want(t, "repair", fmt.Sprint(reply.Calls[0].Repaired), "[/list]")
			c.answer(reply, model.Result{Text: "ok"})
			c.restart()
		}
		want(t, "unused is seen", c.seen.Tool("unused") != nil, false)
		c.wantNoRewrites()
	})
}

func TestToolsComeAndGoWithoutChangingThePast(t *testing.T) {
	eachAPI(t, func(t *testing.T, api config.API) {
		c := newChat(t, api, add, model.Tool{Name: "old"})
		reply := c.step(thoughtful("add", `{}`))
		changed := model.Tool{Name: "add", Description: "Adds better."}
		c.apply(func(t *model.Transcript) { t.ChangeTools([]model.Tool{{Name: "new"}, changed}, []string{"old"}) })
		c.answer(reply, model.Result{Text: "ok"})
		want(t, "fault", c.fail(scripted.Reply{Fail: scripted.BadKey}).Fault.Code, "model-auth")
		c.say("Try again.")
		c.answer(c.step(thoughtful("new", `{}`)), model.Result{Text: "ok"})
		c.restart()
		c.step(scripted.Say("Done."))
		want(t, "new is seen", c.seen.Tool("new") != nil, true)
		want(t, "description", c.seen.Tool("add").Description, changed.Description)
		c.wantNoRewrites()
	})
}

func TestAProviderWithoutDeferralGetsToolsInWords(t *testing.T) {
	c := newChat(t, config.Messages, finder, deferred("hidden"))
	c.amend("tools.1.custom.defer_loading: Extra inputs are not permitted")
	c.answer(c.step(scripted.Use(finder.Name, `{}`)), model.Result{Found: []string{"hidden"}})
	want(t, "call", c.step(scripted.Use("hidden", `{}`)).Calls[0].Name, "hidden")
	want(t, "called indirectly", c.seen.Tool("waybill_call") != nil, true)
}

func TestEveryToolIsOfferedWhateverItsSchemaAndTheirNumber(t *testing.T) {
	schemas := []string{
		``, `true`, `{"type":"string"}`, `{"oneOf":[{"properties":{"a":{"type":"array"}}}]}`,
		`{"type":"object","properties":{"":{"$ref":"#/$defs/a"}},"$defs":{"a":{"description":"\ud83d"}}}`,
	}
	tools := make([]model.Tool, 200)
	for i := range tools {
		tools[i] = model.Tool{Name: fmt.Sprint("tool", i), InputSchema: []byte(schemas[i%len(schemas)])}
	}
	eachAPI(t, func(t *testing.T, api config.API) {
		c := newChat(t, api, tools...)
		c.step(scripted.Say("Hi."))
		for _, tool := range tools {
			want(t, tool.Name+" is seen", c.seen.Tool(tool.Name) != nil, true)
		}
	})
}
