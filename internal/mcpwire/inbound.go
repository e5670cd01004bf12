package mcpwire

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxQuestions bounds the requests of a server that are being answered.
	maxQuestions = 256
	// afterglow is how long a cancelled call may still be the cause of a server's request.
	afterglow = 30 * time.Second
)

// parseAll reads a message or a batch. With an error comes the id of the message
// at fault, if it is a response and that can be made out.
func parseAll(data []byte, each func(*Message)) (jsontext.Value, error) {
	if IsBatch(data) {
		batch, err := Elements(data)
		if err == nil && (len(batch) == 0 || slices.ContainsFunc(batch, func(v jsontext.Value) bool { return v.Kind() != '{' })) {
			err = Errorf(CodeInvalidRequest, "a batch must hold messages")
		}
		for i := 0; err == nil && i < len(batch); i++ {
			_, err = parseAll(batch[i], each)
		}
		return nil, err
	}
	m, err := Parse(data)
	if err == nil {
		each(&m)
	} else if !meantAsResponse(data) {
		return nil, err
	}
	return m.ID, err
}

// meantAsResponse tells a broken response from a broken request and from a log line,
// which may have an id too.
func meantAsResponse(data []byte) bool {
	if !bytes.Contains(data, []byte(`"jsonrpc"`)) {
		o := Members(data)
		return len(o) == 2 && (o.Get("result").Kind() == '{' || o.Get("error", "code") != nil)
	}
	before, _, hasMethod := bytes.Cut(data[:min(len(data), salvageWindow)], []byte(`"method"`))
	return !hasMethod || bytes.Contains(before, []byte(`"result"`)) || bytes.Contains(before, []byte(`"error"`))
}

// ownID reads an id or token that we minted. Some servers turn it into a string,
// and some into a float.
func ownID(raw jsontext.Value) int64 {
	id, _ := strconv.ParseInt(string(bytes.TrimSuffix(bytes.Trim(raw, `"`), []byte(".0"))), 10, 64)
	return id
}

// receive handles a message from the server. It came on the stream of via, or on
// one that all requests share.
func (c *Client) receive(m *Message, via *exchange) {
	switch {
	case m.IsResponse():
		c.answer(ownID(m.ID), replyOf(m))
	case m.IsRequest():
		c.question(*m, via)
	default:
		c.notice(m, via)
	}
}

// spoiled fails the request whose reply could not be read, and reports whether there was one.
func (c *Client) spoiled(id jsontext.Value, err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := c.open[ownID(id)]
	return x != nil && c.end(x, Reply{}, &Failure{Fault: unreadable(err), MayHaveRun: true})
}

func (c *Client) notice(m *Message, via *exchange) {
	switch m.Method {
	case "notifications/progress":
		c.progress(m.Params)
	case "notifications/cancelled":
		c.withdraw(m.Params.Get("requestId"))
	case "notifications/subscriptions/acknowledged":
		c.mu.Lock()
		if via == nil {
			via = c.open[ownID(m.Params.Get("_meta", MetaSubscriptionID))]
		}
		c.mu.Unlock()
		if via != nil && via.Notify != nil {
			via.Notify(m.Method, m.Params)
		}
	case "notifications/tools/list_changed", "notifications/prompts/list_changed",
		"notifications/resources/list_changed", "notifications/resources/updated":
		c.announce(m.Method, withoutMeta(m.Params, MetaSubscriptionID))
	case "notifications/tasks/status", "notifications/tasks": // tasks are polled
	default:
		c.mu.Lock()
		causes, known := c.causes(via)
		c.mu.Unlock()
		if known && len(causes) == 0 {
			c.announce(m.Method, m.Params)
		} else if known && causes[0].Notify != nil {
			causes[0].Notify(m.Method, m.Params)
		}
	}
}

func (c *Client) announce(method string, params Object) {
	if c.options.Notify != nil {
		c.options.Notify(method, params)
	}
}

func withoutMeta(o Object, name string) Object {
	meta := Members(o.Get("_meta"))
	if meta.Get(name) == nil {
		return o
	}
	if meta = meta.Without(name); len(meta) == 0 {
		return o.Without("_meta")
	}
	return o.With("_meta", meta.JSON())
}

func (c *Client) progress(params Object) {
	token := ownID(params.Get(MetaProgressToken))
	c.mu.Lock()
	x := c.open[token]
	if x == nil && token != 0 {
		for _, other := range c.open {
			if other.token == token {
				x = other
			}
		}
	}
	if x != nil {
		x.heard = time.Now()
	}
	c.mu.Unlock()
	if x != nil && x.Progress != nil {
		x.Progress(params)
	}
}

// housekeeping reports whether r is the connection's own business, not a caller's.
func (r *Request) housekeeping() bool {
	return r.Method == "subscriptions/listen" || r.Owner == "" && r.Ask == nil && r.Notify == nil && r.Method != "tools/call"
}

// causes returns the exchanges that may have caused a server's message, newest
// first, or false if they are not all one caller's.
func (c *Client) causes(via *exchange) (causes []*exchange, known bool) {
	if via != nil && !via.housekeeping() {
		return []*exchange{via}, c.open[via.id] == via
	}
	if via != nil {
		return nil, true
	}
	for _, x := range c.open {
		if !x.housekeeping() {
			causes = append(causes, x)
		}
	}
	slices.SortFunc(causes, func(a, b *exchange) int { return int(b.id - a.id) })
	suspects := slices.Clip(causes)
	for _, x := range c.abandoned {
		if !x.housekeeping() && time.Since(x.abandonedAt) < afterglow {
			suspects = append(suspects, x)
		}
	}
	for _, x := range suspects {
		if len(causes) == 0 || x != causes[0] && (x.Owner == "" || x.Owner != causes[0].Owner) {
			return nil, false
		}
	}
	return causes, true
}

// question answers or refuses a legacy server's request.
func (c *Client) question(m Message, via *exchange) {
	ctx, cancel := context.WithCancel(c.ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.questions) >= maxQuestions || c.questions[string(m.ID)] != nil || c.ctx.Err() != nil {
		cancel()
		return
	}
	c.questions[string(m.ID)] = cancel
	causes, known := c.causes(via)
	ask := c.options.Ask
	if !known && ask == nil {
		ask = refuseStranger
	} else if len(causes) > 0 && causes[0].Ask != nil {
		ask = c.askCauses(causes)
	}
	for _, x := range causes {
		x.pause()
	}
	c.workers.Go(func() {
		response := c.respond(ctx, ask, &m)
		c.mu.Lock()
		for _, x := range causes {
			c.resume(x)
		}
		c.mu.Unlock()
		if c.withdraw(m.ID) {
			c.tell(response)
		}
	})
}

// askCauses returns a hook that puts a question to the first of its possible causes.
// If that one ends meanwhile, the question may still be holding up the next.
func (c *Client) askCauses(causes []*exchange) AskFunc {
	return func(ctx context.Context, key, method string, params Object) (jsontext.Value, error) {
		for _, x := range causes {
			asking, withdraw := context.WithCancel(ctx)
			defer withdraw()
			c.mu.Lock()
			open := c.open[x.id] == x && x.Ask != nil
			x.questions = append(x.questions, withdraw)
			c.mu.Unlock()
			if !open || ctx.Err() != nil {
				continue
			}
			if result, err := x.Ask(asking, key, method, params); err == nil || asking.Err() == nil {
				return result, err
			}
		}
		return nil, errors.New("the call ended before the question was answered")
	}
}

// withdraw ends the question with this id, and reports whether it was still open.
func (c *Client) withdraw(id jsontext.Value) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	cancel := c.questions[string(id)]
	if cancel != nil {
		delete(c.questions, string(id))
		cancel()
	}
	return cancel != nil
}

func (c *Client) respond(ctx context.Context, ask AskFunc, m *Message) *Message {
	result, err := c.ask(ctx, ask, rand.Text()[:8], m.Method, withoutMeta(m.Params, MetaRelatedTask))
	if err == nil {
		return &Message{ID: m.ID, Result: result}
	}
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		refusal = Errorf(CodeInternalError, "%v", err)
	}
	return &Message{ID: m.ID, Error: refusal.JSON()}
}

// ask answers what the connection can answer itself, and leaves the rest to hook.
func (c *Client) ask(ctx context.Context, hook AskFunc, key, method string, params Object) (jsontext.Value, error) {
	switch {
	case method == "ping":
		return jsontext.Value("{}"), nil
	case method == "roots/list" && c.options.Roots != nil:
		return c.options.Roots, nil
	case hook == nil:
		return nil, Errorf(CodeMethodNotFound, "the client cannot answer %s here", method)
	}
	return hook(ctx, key, method, params)
}

func refuseStranger(_ context.Context, _, method string, _ Object) (jsontext.Value, error) {
	return nil, Errorf(CodeInternalError, `Waybill cannot tell which of its clients %s is meant for, so it asks none: `+
		`calls of several are under way, or one was cancelled in the last %v. Call again when the others have ended. `+
		`To avoid this, reach the server over Streamable HTTP, or give each gateway client its own instance with "shared": false`, method, afterglow)
}
