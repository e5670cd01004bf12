package main

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A load is a number of callers who each make one call after another.
type load struct {
	name    string
	callers int
	tool    string
	size    int // bytes of text, sent and returned
}

var loads = []load{
	{"1 reader", 1, readTool, 100},
	{"64 readers", 64, readTool, 100},
	{"1 writer", 1, writeTool, 100},
	{"64 writers", 64, writeTool, 100},
	{"1 MiB echo", 1, readTool, 1 << 20},
}

// lastID numbers requests across all callers. Each call's text holds its id, so
// no two calls are alike and a crossed answer is noticed.
var lastID atomic.Int64

// initialize opens an MCP session on the link and lists its tools.
func initialize(l link) ([]namedTool, error) {
	if _, err := request(l, "initialize", `{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`); err != nil {
		return nil, err
	}
	if _, err := l.exchange(0, []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")); err != nil {
		return nil, err
	}
	r, err := request(l, "tools/list", "{}")
	return r.Result.Tools, err
}

func request(l link, method, params string) (reply, error) {
	id := lastID.Add(1)
	r, err := l.exchange(id, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params))
	if err == nil && r.Error != nil {
		err = fmt.Errorf("%s: %s", method, r.Error)
	}
	return r, err
}

// drive calls tool over every link until the time is up, and returns how many
// calls were answered. Each link makes at least one.
func drive(links []link, tool string, size int, duration time.Duration) (int64, error) {
	var group errgroup.Group
	var calls atomic.Int64
	filler, end := padded("", size), time.Now().Add(duration)
	for _, l := range links {
		group.Go(func() error {
			text, message := []byte(filler), []byte(nil)
			for more := true; more; more = time.Now().Before(end) {
				id := lastID.Add(1)
				strconv.AppendInt(text[:0], id, 10)
				message = fmt.Appendf(message[:0], `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%s","arguments":{"text":"`, id, tool)
				message = append(append(message, text...), "\"}}}\n"...)
				r, err := l.exchange(id, message)
				if err != nil {
					return err
				}
				if err := r.check(id, text); err != nil {
					return err
				}
				calls.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return calls.Load(), err
}

// check returns an error unless r answers request id with exactly this text.
func (r reply) check(id int64, text []byte) error {
	if content := r.Result.Content; r.ID != id || r.Result.IsError || len(content) != 1 || content[0].Text != string(text) {
		return fmt.Errorf("call %d got a wrong answer: id %d, error %s, content %.200q", id, r.ID, r.Error, content)
	}
	return nil
}
