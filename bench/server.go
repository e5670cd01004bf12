package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
)

// The server and the callers are written here, not on Waybill's own MCP code, so
// that they cost every gateway the same and do not change when Waybill does.
const (
	revision = "2025-11-25"
	// maxLine holds the largest load's message.
	maxLine = 2 << 20

	readTool  = "bench_read"
	writeTool = "bench_write"

	toolSchema = `{"type":"object","properties":{"text":{"type":"string"},"size":{"type":"integer"}},"required":["text"]}`
	toolList   = `{"tools":[` +
		`{"name":"` + readTool + `","description":"Returns the text, padded to size.","inputSchema":` + toolSchema + `,"annotations":{"readOnlyHint":true}},` +
		`{"name":"` + writeTool + `","description":"Returns the text, but is not safe to repeat.","inputSchema":` + toolSchema + `}]}`
)

func serverCommand() *cobra.Command {
	var listen, tools string
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Be the trivial MCP server that stands behind every gateway and agent",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			reply := replier(appendReply)
			if tools != "" {
				list, err := os.ReadFile(tools)
				if err != nil {
					return err
				}
				reply = newDesk(list).appendReply
			}
			if listen != "" {
				return http.ListenAndServe(listen, reply)
			}
			return reply.serveStdio(os.Stdin, os.Stdout)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "serve Streamable HTTP on `HOST:PORT` instead of stdio")
	cmd.Flags().StringVar(&tools, "tools", "", "offer the tools that `FILE` lists, and prompts and resources too")
	return cmd
}

// A replier appends the line that a message calls for, if any.
type replier func(out, message []byte) ([]byte, error)

// serveStdio answers in order, and flushes whenever it has caught up.
func (appendReply replier) serveStdio(stdin io.Reader, stdout io.Writer) error {
	in, out := bufio.NewReaderSize(stdin, maxLine), bufio.NewWriterSize(stdout, 64<<10)
	var reply []byte
	for {
		line, err := in.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if reply, err = appendReply(reply[:0], line); err != nil {
			return err
		}
		_, _ = out.Write(reply) // Flush reports the error.
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
	}
}

func (appendReply replier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	request := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, _ = request.ReadFrom(r.Body) // A body that was cut short does not parse.
	switch reply, err := appendReply(nil, request.Bytes()); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case reply == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(reply)
	}
}

// appendReply appends the line that answers a request, or nothing for a notification.
func appendReply(out, message []byte) ([]byte, error) {
	var request struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params struct {
			ProtocolVersion string `json:"protocolVersion"`
			Arguments       struct {
				Text string `json:"text"`
				Size int    `json:"size"`
			} `json:"arguments"`
		} `json:"params"`
	}
	if err := json.Unmarshal(message, &request); err != nil || request.ID == nil {
		return out, err
	}
	out = append(append(out, `{"jsonrpc":"2.0","id":`...), request.ID...)
	switch params := request.Params; request.Method {
	case "tools/call":
		out = append(out, `,"result":{"content":[{"type":"text","text":`...)
		out, _ = jsontext.AppendQuote(out, padded(params.Arguments.Text, params.Arguments.Size)) // It was valid when read.
		out = append(out, `}]}`...)
	case "initialize":
		out = fmt.Appendf(out, `,"result":{"protocolVersion":%q,"capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}`, min(params.ProtocolVersion, revision))
	case "tools/list":
		out = append(out, `,"result":`+toolList...)
	case "ping":
		out = append(out, `,"result":{}`...)
	default:
		out = append(out, `,"error":{"code":-32601,"message":"Method not found"}`...)
	}
	return append(out, "}\n"...), nil
}

// padded lengthens text to size bytes with words that need no escaping.
func padded(text string, size int) string {
	const words = " the quick brown fox jumps over the lazy dog"
	if len(text) >= size {
		return text
	}
	return (text + strings.Repeat(words, size/len(words)+1))[:size]
}
