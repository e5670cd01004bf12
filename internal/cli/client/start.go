package client

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"waybill/internal/contract"
	"waybill/internal/fault"
)

const (
	// startPatience allows for a migration of a large ledger.
	startPatience = time.Minute
	startPoll     = 5 * time.Millisecond
	// maxLog is the size at which a daemon's log is set aside when the next starts.
	maxLog = 4 << 20
)

// start runs a daemon in the background, and returns once it listens. Commands that
// come at the same moment start one between them.
func start(ctx context.Context, options Options) error {
	if err := os.MkdirAll(string(options.Data), 0o700); err != nil {
		return startFault().WithEvidence("%v", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startPatience, startFault().WithRemedy("read %s", options.Data.LogPath()))
	defer cancel()
	turn := flock.New(filepath.Join(string(options.Data), "start.lock"))
	if _, err := turn.TryLockContext(ctx, startPoll); err != nil {
		return startFault().WithEvidence("%v", err)
	}
	defer turn.Close()
	if _, alive := options.Data.Address(); alive {
		return nil
	}
	exited, err := launch(options)
	if err != nil {
		return startFault().WithEvidence("%v", err)
	}
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case output := <-exited:
			return startFault().WithEvidence("%s", output)
		case <-time.After(startPoll):
			if _, alive := options.Data.Address(); alive {
				return nil
			}
		}
	}
}

// launch starts the daemon's process. If it exits, what it logged is sent on exited.
func launch(options Options) (exited <-chan []byte, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := openLog(options.Data.LogPath())
	if err != nil {
		return nil, err
	}
	from, _ := log.Seek(0, io.SeekEnd)
	daemon := exec.Command(self, "serve", "--background", "--config", options.Config, "--data", string(options.Data))
	daemon.Stdout, daemon.Stderr, daemon.SysProcAttr = log, log, detached()
	if err := daemon.Start(); err != nil {
		_ = log.Close()
		return nil, err
	}
	output := make(chan []byte, 1)
	go func() {
		defer log.Close()
		_ = daemon.Wait()
		logged, _ := io.ReadAll(io.NewSectionReader(log, from, 4096))
		output <- bytes.TrimPrefix(bytes.TrimSpace(logged), []byte("waybill: "))
	}()
	return output, nil
}

func openLog(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		_ = os.Rename(path, path+".old")
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
}

func startFault() *fault.Fault {
	return fault.New(fault.Waybill, "daemon-start", "the daemon did not start")
}

// Shutdown stops the daemon. If it holds our folder, Shutdown waits until another
// can take its place.
func (c *Client) Shutdown(ctx context.Context) error {
	if _, err := Do(ctx, c, contract.Shutdown, contract.None{}); err != nil {
		return err
	}
	for {
		if address, alive := c.options.Data.Address(); !alive || address.URL != c.Endpoint().URL {
			return nil
		}
		if err := pause(ctx, startPoll); err != nil {
			return err
		}
	}
}
