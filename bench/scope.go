package main

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
)

// A scope owns processes and scratch folders. It stands in for a test, so that
// the benchmark can use the harness.
type scope struct {
	failed *atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

// abort is the panic with which Fatalf unwinds to measure.
type abort struct{ error }

// measure makes a command of run. What run started is cleaned up on failure and
// on Ctrl-C too.
func measure(run func(s *scope, args []string)) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) (err error) {
		s := &scope{failed: new(atomic.Bool)}
		interrupted := make(chan os.Signal, 1)
		signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
		go func() {
			<-interrupted
			s.close()
			os.Exit(130)
		}()
		defer func() {
			r := recover()
			if failure, ok := r.(abort); ok {
				err = failure
			} else if r != nil {
				panic(r)
			}
		}()
		defer s.close()
		run(s, args)
		return nil
	}
}

// within runs f in a scope that ends when f returns.
func (s *scope) within(f func(s *scope)) {
	inner := &scope{failed: s.failed}
	s.Cleanup(inner.close)
	defer inner.close()
	f(inner)
}

func (s *scope) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cleanup := range s.cleanups {
		defer cleanup()
	}
	s.cleanups = nil
}

func (s *scope) must(err error) {
	if err != nil {
		s.Fatalf("%v", err)
	}
}

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "waybill-bench-")
	s.must(err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *scope) Fatalf(format string, args ...any) {
	s.failed.Store(true)
	panic(abort{fmt.Errorf(format, args...)})
}

func (s *scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
func (s *scope) Failed() bool                    { return s.failed.Load() }
func (s *scope) Helper()                         {}
