package harness

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
)

// Object is a JSON object, for configs and request bodies.
type Object = map[string]any

// Options say how to run a daemon. The zero value runs one with an empty config.
type Options struct {
	// Config is the config file's text, or a value to write as JSON.
	Config any
	// Env holds NAME=VALUE pairs for the daemon and for commands, on top of Environ.
	Env []string
	// Args follow the harness's own arguments to `waybill serve`.
	Args []string
	// Data is the data folder. By default it is a new one that the daemon must create.
	Data string
}

// A Daemon is `waybill serve` on a scratch folder. It keeps its address, token,
// folders and log across restarts.
type Daemon struct {
	*Process
	// URL is http://127.0.0.1:PORT.
	URL   string
	Token string
	// Home is the home folder and working directory of the daemon and of commands.
	Home       string
	Data       string
	ConfigFile string
	// Env is the whole environment. Changes take effect at the next Start.
	Env []string

	t       T
	args    []string
	logPath string
	client  *http.Client
}

// Serve starts a daemon and returns once it answers. It is stopped when the test ends.
func Serve(t T, options Options) *Daemon {
	t.Helper()
	d := Prepare(t, options)
	d.Start()
	return d
}

// Prepare is Serve without the Start.
func Prepare(t T, options Options) *Daemon {
	t.Helper()
	home, address := t.TempDir(), FreeAddress(t)
	d := &Daemon{
		URL:        "http://" + address,
		Token:      rand.Text(),
		Home:       home,
		Data:       cmp.Or(options.Data, filepath.Join(home, "data")),
		ConfigFile: filepath.Join(home, "config.json"),
		t:          t,
		logPath:    newLog(t, "waybill"),
		client:     &http.Client{Transport: &http.Transport{ExpectContinueTimeout: Patience}, Timeout: Patience},
	}
	d.Env = slices.Concat(Environ(home), []string{"WAYBILL_URL=" + d.URL, "WAYBILL_TOKEN=" + d.Token}, options.Env)
	d.args = append([]string{"serve", "--config", d.ConfigFile, "--data", d.Data, "--listen", address}, options.Args...)
	d.Configure(options.Config)
	return d
}

// Configure replaces the config file in one step, as a careful editor does.
func (d *Daemon) Configure(config any) {
	d.t.Helper()
	if config == nil {
		config = Object{}
	}
	must(d.t, os.WriteFile(d.ConfigFile+".new", encode(d.t, config), 0o600))
	must(d.t, os.Rename(d.ConfigFile+".new", d.ConfigFile))
}

// Start runs a daemon that is not running, and returns once it answers.
func (d *Daemon) Start() {
	d.t.Helper()
	d.client.CloseIdleConnections()
	d.Process = spawn(d.t, d.Command(d.args...), d.logPath)
	Eventually(d.t, "the daemon to answer", func() bool {
		if d.Exited() {
			d.t.Fatalf("the daemon exited with code %d as it started", d.Wait())
		}
		response, err := d.client.Do(d.NewRequest(http.MethodGet, "/api/conversations?limit=1", nil))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}

// Crash is kill -9 followed by Start.
func (d *Daemon) Crash() {
	d.t.Helper()
	d.Kill()
	d.Start()
}

// For returns a client of the daemon that reports its failures to t.
func (d *Daemon) For(t T) *Daemon {
	other := *d
	other.t = t
	return &other
}

// Command returns a waybill command that is pointed at the daemon.
func (d *Daemon) Command(args ...string) *exec.Cmd {
	d.t.Helper()
	cmd := exec.Command(Binary(d.t), args...)
	cmd.Dir, cmd.Env = d.Home, slices.Clone(d.Env)
	return cmd
}

// Output is what a command left behind.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a waybill command to its end, with no terminal and nothing on stdin.
func (d *Daemon) Run(args ...string) Output {
	d.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := d.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	code := Spawn(d.t, cmd).Wait()
	return Output{stdout.String(), stderr.String(), code}
}

// encode returns text as it is, and any other value as JSON.
func encode(t T, value any) []byte {
	t.Helper()
	if text, ok := value.(string); ok {
		return []byte(text)
	}
	data, err := json.Marshal(value, json.Deterministic(true))
	must(t, err)
	return data
}
