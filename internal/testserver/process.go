package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// These variables turn a test binary that imports this package into something else.
const (
	folderVariable   = "TESTSERVER_FOLDER"
	stubbornVariable = "TESTSERVER_STUBBORN"
)

func init() {
	if os.Getenv(stubbornVariable) != "" {
		signal.Ignore(syscall.SIGTERM)
		os.Stdout.Close() // it is ready
		time.Sleep(2 * patience)
		os.Exit(0)
	}
	if dir := os.Getenv(folderVariable); dir != "" {
		if err := serveStdio(folder(dir)); err != nil {
			fmt.Fprintln(os.Stderr, "testserver:", err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func serveStdio(dir folder) error {
	var options Options
	text, err := os.ReadFile(dir.path("options"))
	if err == nil {
		err = json.Unmarshal(text, &options)
	}
	if err != nil {
		return err
	}
	dir.record(Started, "", nil)
	return newInstance(dir, options).Run(context.Background(), &mcp.StdioTransport{})
}

func spawn(*mcp.CallToolRequest, arguments) *mcp.CallToolResult {
	program, _ := os.Executable()
	child := exec.Command(program)
	child.Env = []string{stubbornVariable + "=1"}
	ready, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		panic(err)
	}
	_, _ = ready.Read(make([]byte, 1))
	return text(strconv.Itoa(child.Process.Pid))
}
