package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"waybill/test/harness"
)

// An sseServer speaks the HTTP+SSE transport of 2024-11-05.
type sseServer struct {
	reply   replier
	streams sync.Map // session to chan []byte
}

func (s *sseServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		s.stream(w, r)
		return
	}
	message, _ := io.ReadAll(r.Body) // A body that was cut short does not parse.
	reply, err := s.reply(nil, message)
	stream, open := s.streams.Load(r.URL.RawQuery)
	if err != nil || !open {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if w.WriteHeader(http.StatusAccepted); reply != nil {
		stream.(chan []byte) <- reply
	}
}

func (s *sseServer) stream(w http.ResponseWriter, r *http.Request) {
	session, replies := fmt.Sprint(lastID.Add(1)), make(chan []byte, 16)
	s.streams.Store(session, replies)
	defer s.streams.Delete(session)
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "event: endpoint\ndata: /?%s\n\n", session)
	for http.NewResponseController(w).Flush() == nil {
		select {
		case reply := <-replies:
			_, _ = io.WriteString(w, "event: message\ndata: ") // Flush reports the error.
			_, _ = w.Write(append(reply, '\n'))
		case <-r.Context().Done():
			return
		}
	}
}

// dialSSE is a client of that transport. Its stream is made to look like stdout,
// and its requests like stdin.
func dialSSE(s *scope, d *harness.Daemon, path string) link {
	request := d.NewRequest(http.MethodGet, path, nil)
	request.Header.Set("Accept", "text/event-stream")
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	s.Cleanup(func() { _ = response.Body.Close() })
	data := &dataLines{in: bufio.NewReaderSize(response.Body, largestLine)}
	s.must(data.next())
	endpoint := strings.TrimPrefix(string(bytes.TrimSpace(data.line)), d.URL)
	data.line = nil
	return newStdioLink(poster{d, endpoint}, data, largestLine)
}

// dataLines reads only the data of an event stream, a line an event.
type dataLines struct {
	in   *bufio.Reader
	line []byte
}

func (d *dataLines) next() error {
	for {
		line, err := d.in.ReadSlice('\n')
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok || err != nil {
			d.line = data
			return err
		}
	}
}

func (d *dataLines) Read(p []byte) (n int, err error) {
	if len(d.line) == 0 {
		err = d.next()
	}
	n = copy(p, d.line)
	d.line = d.line[n:]
	return n, err
}

type poster struct {
	d    *harness.Daemon
	path string
}

func (p poster) Write(message []byte) (int, error) {
	p.d.API(http.MethodPost, p.path, string(message), nil)
	return len(message), nil
}
