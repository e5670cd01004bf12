package e2e_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"

	"waybill/internal/contract"
	"waybill/internal/ledger"
	"waybill/test/harness"
)

// An audience is the viewers of a crowd's conversations. They stay until it is closed.
type audience struct {
	*crowd
	open    context.Context
	close   context.CancelFunc
	viewing sync.WaitGroup
	viewers []*viewer
}

func newAudience(c *crowd) *audience {
	a := &audience{crowd: c}
	a.open, a.close = context.WithCancel(c.t.Context())
	c.t.Cleanup(a.viewing.Wait)
	return a
}

// A viewer follows one conversation, over as many connections as it takes.
type viewer struct {
	*audience
	conversation *harness.Conversation
	client       *http.Client
	seq          atomic.Int64
	last         ledger.EventID
	// sum is of the data of all the events up to seq. A tab, which gets them in another form, has none.
	sum uint32
	// see is given each event, and returns false to hang up.
	see func(data []byte) bool
}

var (
	wideClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	// narrowClient keeps the system from buffering megabytes, so that the daemon feels a stall.
	narrowClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{
		Control: func(_, _ string, conn syscall.RawConn) (err error) {
			return errors.Join(conn.Control(func(fd uintptr) {
				err = errors.Join(
					syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1000),
					syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 8<<10))
			}), err)
		},
	}).DialContext}}
)

// add seats a viewer, who reads with connect until the audience is closed.
func (a *audience) add(v *viewer, connect func(*viewer) error) {
	v.audience, a.viewers = a, append(a.viewers, v)
	a.viewing.Go(func() {
		for a.open.Err() == nil {
			switch err := connect(v); {
			case a.open.Err() != nil:
			case err == nil:
				a.count("viewers that hung up and came back")
			case v.client == narrowClient:
				a.count("stalled viewers that were dropped and came back")
			default:
				a.t.Fatalf("a viewer of %s was cut off after event %d: %v", v.conversation.ID, v.seq.Load(), err)
			}
		}
	})
}

func (v *viewer) reach(id ledger.EventID) {
	v.last = id
	if seq, want := id.Seq(), v.seq.Add(1); int64(seq) != want {
		v.t.Fatalf("a viewer of %s got event %d, want event %d", v.conversation.ID, seq, want)
	}
}

// stream reads server-sent events.
func (v *viewer) stream() error {
	request := v.NewRequest(http.MethodGet, v.conversation.Path()+"/events", nil).WithContext(v.open)
	request.Header.Set("Last-Event-ID", fmt.Sprint(v.last))
	response, err := v.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var id ledger.EventID
	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return err
		}
		if number, ok := bytes.CutPrefix(line, []byte("id: ")); ok {
			if err := json.Unmarshal(number, &id); err != nil {
				return err
			}
		} else if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			v.sum = crc32.Update(v.sum, crc32.IEEETable, data)
			if v.reach(id); !v.see(data) {
				return nil
			}
		}
	}
}

// tab reads the WebSocket of the web app.
func (v *viewer) tab() error {
	//nolint:bodyclose // The connection owns the body.
	conn, _, err := websocket.Dial(v.open, v.URL+"/api/live", &websocket.DialOptions{HTTPHeader: v.NewRequest(http.MethodGet, "/", nil).Header})
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	err = conn.Write(v.open, websocket.MessageText, fmt.Appendf(nil, `{"conversation":%q,"after":%d}`, v.conversation.ID, v.last))
	for err == nil {
		var update contract.LiveUpdate
		var message io.Reader
		if _, message, err = conn.Reader(v.open); err == nil {
			err = json.UnmarshalRead(message, &update)
		}
		for _, e := range update.Events {
			v.reach(e.ID())
		}
	}
	return err
}

func (a *audience) addSteady(c *harness.Conversation, see func(data []byte)) {
	a.add(&viewer{conversation: c, client: wideClient, see: func(data []byte) bool { see(data); return true }}, (*viewer).stream)
}

// addFickle seats a viewer who hangs up after every so many events.
func (a *audience) addFickle(c *harness.Conversation, events int64) {
	v := &viewer{conversation: c, client: wideClient}
	v.see = func([]byte) bool { return v.seq.Load()%events != 0 }
	a.add(v, (*viewer).stream)
}

// addStalling seats a viewer who stops reading after every so many events.
func (a *audience) addStalling(c *harness.Conversation, events int64, mean time.Duration) {
	v := &viewer{conversation: c, client: narrowClient}
	v.see = func([]byte) bool {
		if v.seq.Load()%events == 1 {
			a.count("stalls of a viewer")
			a.linger(mean)
		}
		return true
	}
	a.add(v, (*viewer).stream)
}

func (a *audience) addTab(c *harness.Conversation) { a.add(&viewer{conversation: c}, (*viewer).tab) }

// compare closes the audience, once the conversations have come to rest. Each viewer
// must have got just what a new one gets. It returns how many events that was in all.
func (a *audience) compare() (seen int64) {
	records := map[string]*viewer{}
	for _, v := range a.viewers {
		record := records[v.conversation.ID]
		if record == nil {
			last := int64(v.conversation.Read().Seq)
			record = &viewer{audience: a, conversation: v.conversation, client: wideClient}
			record.see = func([]byte) bool { return record.seq.Load() < last }
			equal(a.t.T, "the error in reading a conversation afresh", record.stream(), nil)
			records[v.conversation.ID] = record
		}
		harness.Eventually(a.t.T, "a viewer to catch up", func() bool { return v.seq.Load() >= record.seq.Load() })
	}
	a.close()
	a.viewing.Wait()
	for _, v := range a.viewers {
		record := records[v.conversation.ID]
		if seen += v.seq.Load(); v.seq.Load() != record.seq.Load() || v.client != nil && v.sum != record.sum {
			a.t.Errorf("the %d events that a viewer of %s got are not the %d on record", v.seq.Load(), v.conversation.ID, record.seq.Load())
		}
	}
	return seen
}
