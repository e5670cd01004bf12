package ledger

import (
	"context"
	"sync"
)

// Locks implements the Lock method of Values for one process. The zero value is
// ready to use.
type Locks struct {
	// held has, by kind and key, a channel that is closed when the lock is let go.
	held sync.Map
}

// Lock implements Values.
func (l *Locks) Lock(ctx context.Context, kind, key string) (unlock func(), err error) {
	name, mine := [2]string{kind, key}, make(chan struct{})
	for {
		other, held := l.held.LoadOrStore(name, mine)
		if !held {
			return func() { l.held.Delete(name); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
