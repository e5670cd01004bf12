package cli

import (
	"context"
	"errors"
	"fmt"

	"waybill/internal/cli/show"
	"waybill/internal/fault"
)

// An exit is an error that ends a command with this code and says nothing more.
type exit int

// The exit codes, besides 0. docs/cli.md lists them.
const (
	exitFailed      exit = 1
	exitUsage       exit = 2
	exitNeedsPerson exit = 3 // the turn or call waits, and nobody here can answer
	exitStopped     exit = 4
	exitInterrupted exit = 130
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// A usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// report prints what ended the command with this path, and returns the exit code.
func (a *app) report(path string, err error) exit {
	code, isExit := errors.AsType[exit](err)
	_, isUsage := errors.AsType[usageError](err)
	f, isFault := errors.AsType[*fault.Fault](err)
	switch {
	case err == nil || isExit:
		return code
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case isUsage:
		a.err.Println(show.Red.Of("waybill: %v", err), "\nSee `", path, " --help`.")
		return exitUsage
	case isFault:
		a.err.Fault("waybill: ", show.Red, f)
	default:
		a.err.Println(show.Red.Of("waybill: %v", err))
	}
	return exitFailed
}
