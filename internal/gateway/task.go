package gateway

import (
	"bytes"
	"context"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/config"
	"waybill/internal/dispatch"
	"waybill/internal/fault"
	"waybill/internal/ledger"
	"waybill/internal/mcpwire"
	"waybill/internal/mcpwire/serve"
)

// A task is a view of a call, and has its id. It needs no state of its own, so it
// lasts as long as the ledger keeps the call.

// takesTasks reports whether the client may be sent a task that it did not ask for.
func takesTasks(client *serve.Client) bool {
	return client.Modern() && bytes.Contains(client.Capabilities, []byte("tasks")) && client.Can("extensions", mcpwire.ExtensionTasks)
}

func (g *Gateway) offerTask(f *flight, req *serve.Request) serve.Response {
	f.update(func() { f.offered = true })
	f.release(req, true)
	g.keep(f)
	task := describeTask(f.call.Record(), "working", req.Client)
	if req.Client.Modern() {
		return serve.Result(append(task, field("resultType", "task"))...)
	}
	return serve.Result(mcpwire.Field("task", task.JSON()))
}

func (g *Gateway) aboutTask(ctx context.Context, e endpoint, req *serve.Request) serve.Response {
	modern := req.Client.Modern()
	switch {
	case req.Method == "tasks/list", req.Method == "tasks/result" && modern, req.Method == "tasks/update" && !modern:
		return serve.NoMethod(req.Method)
	case modern && !takesTasks(req.Client):
		extension := mcpwire.Object{mcpwire.Field(mcpwire.ExtensionTasks, emptyObject)}
		return serve.Failure(missingCapability(req.Method+" needs the tasks extension", mcpwire.Field("extensions", extension.JSON())))
	}
	f, own, err := g.find(ctx, e, req, req.Params.Text("taskId"))
	switch {
	case fault.Is(err, ledger.CodeNotFound):
		return serve.Errorf(mcpwire.CodeInvalidParams, "there is no task %.100q", req.Params.Text("taskId"))
	case err != nil:
		return serve.Failure(err)
	case req.Method == "tasks/cancel":
		return g.cancelTask(ctx, f, req)
	case req.Method == "tasks/result":
		return g.taskResult(ctx, f, req, own)
	case req.Method == "tasks/get":
		return g.getTask(ctx, f, req, own)
	case own:
		f.give(mcpwire.Members(req.Params.Get("inputResponses")))
	}
	return serve.Result()
}

func (g *Gateway) getTask(ctx context.Context, f *flight, req *serve.Request, own bool) serve.Response {
	r := f.call.Record()
	var requests mcpwire.Object
	if own {
		requests = f.inputRequests()
	}
	status := taskStatus(r, len(requests) > 0, req.Client)
	task := describeTask(r, status, req.Client)
	switch {
	case status == "cancelled":
	case !req.Client.Modern() || status == "working":
		return serve.Result(task...)
	case status == "input_required":
		return serve.Result(append(task, mcpwire.Field("inputRequests", requests.JSON()))...)
	default:
		g.await(f.call.Done())
		outcome := g.deliver(ctx, f, req, false)
		task = task.With("error", outcome.Error)
		if outcome.Error == nil {
			task = task.With("result", completed(outcome.Result))
		}
		resp := serve.Result(task...)
		resp.Written = outcome.Written
		return resp
	}
	resp := serve.Result(task...)
	resp.Written = g.delivery(f, req)
	return resp
}

// completed gives a result the type that the modern era requires.
func completed(result jsontext.Value) jsontext.Value {
	if members := mcpwire.Members(result); members.Get("resultType") == nil {
		return members.With("resultType", jsontext.Value(`"complete"`)).JSON()
	}
	return result
}

// taskResult is the legacy way to get the outcome, and waits for it.
func (g *Gateway) taskResult(ctx context.Context, f *flight, req *serve.Request, own bool) serve.Response {
	if own {
		f.take(req)
	}
	req.Mark(f.call.ID())
	resp := g.attend(ctx, f, req, terms{patience: config.Never})
	if resp.Result != nil {
		resp.Members = withRelatedTask(mcpwire.Members(resp.Result), f.call.ID())
		resp.Result = resp.Members.JSON()
	}
	return resp
}

func (g *Gateway) cancelTask(ctx context.Context, f *flight, req *serve.Request) serve.Response {
	if r := f.call.Record(); r.State.Ended() && !req.Client.Modern() {
		return serve.Errorf(mcpwire.CodeInvalidParams, "task %s has already ended", r.ID)
	}
	f.cancel(errCancelled)
	select {
	case <-f.call.Done():
	case <-ctx.Done():
	}
	if req.Client.Modern() {
		return serve.Result()
	}
	return g.getTask(ctx, f, req, false)
}

// taskStatus differs between the eras in one case: a result with isError has failed
// in the legacy one, and completed in the modern one.
func taskStatus(r dispatch.Record, asks bool, client *serve.Client) string {
	switch {
	case r.State == ledger.Cancelled:
		return "cancelled"
	case r.RPCError, r.State.Ended() && !client.Modern() && (r.IsError || r.Result == nil):
		return "failed"
	case r.State.Ended():
		return "completed"
	case asks:
		return "input_required"
	}
	return "working"
}

func describeTask(r dispatch.Record, status string, client *serve.Client) mcpwire.Object {
	updated := r.ReceivedAt
	for _, at := range []time.Time{r.SentAt, r.EndedAt} {
		if at.After(updated) {
			updated = at
		}
	}
	ttl, poll := "ttl", "pollInterval"
	if client.Modern() {
		ttl, poll = "ttlMs", "pollIntervalMs"
	}
	// The longer a call has taken, the less a moment more matters.
	interval := min(max(time.Since(r.ReceivedAt)/10, 100*time.Millisecond), 2*time.Second)
	task := mcpwire.Object{
		field("taskId", r.ID), field("status", status),
		field("createdAt", r.ReceivedAt.UTC().Format(time.RFC3339Nano)), field("lastUpdatedAt", updated.UTC().Format(time.RFC3339Nano)),
		mcpwire.Field(ttl, jsontext.Value("null")), mcpwire.Field(poll, strconv.AppendInt(nil, interval.Milliseconds(), 10)),
	}
	switch {
	case r.Fault != nil:
		return append(task, field("statusMessage", r.Account()))
	case r.State == ledger.AwaitingApproval:
		return append(task, field("statusMessage", "waiting for the user to approve it in Waybill"))
	case r.Progress != nil && r.Progress.Message != "" && !r.State.Ended():
		return append(task, field("statusMessage", r.Progress.Message))
	}
	return task
}

func withRelatedTask(o mcpwire.Object, id string) mcpwire.Object {
	return withMeta(o, mcpwire.MetaRelatedTask, mcpwire.Object{field("taskId", id)}.JSON())
}
