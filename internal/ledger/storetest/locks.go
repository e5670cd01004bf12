package storetest

import (
	"context"
	"errors"
	"sync"
)

func aLockHasOneHolder(s *suite) {
	const holders = 8
	var group sync.WaitGroup
	for range holders {
		group.Go(func() {
			if err := s.lengthen(); err != nil {
				s.Error(err)
			}
		})
	}
	group.Wait()
	value, err := s.store.Value(s.Context(), "a", "x")
	s.check(err)
	s.equal(len(value), holders)

	unlock, err := s.store.Lock(s.Context(), "a", "x")
	s.check(err)
	defer unlock()
	unlockOther, err := s.store.Lock(s.Context(), "b", "x")
	s.check(err)
	unlockOther()
	ended, end := context.WithCancel(s.Context())
	end()
	_, err = s.store.Lock(ended, "a", "x")
	s.equal(errors.Is(err, context.Canceled), true)
}

func (s *suite) lengthen() error {
	unlock, err := s.store.Lock(s.Context(), "a", "x")
	if err != nil {
		return err
	}
	defer unlock()
	value, err := s.store.Value(s.Context(), "a", "x")
	return errors.Join(err, s.store.SetValue(s.Context(), "a", "x", append(value, '+')))
}

func aSwapNeedsTheValueThatWasSeen(s *suite) {
	a, b := []byte("a"), []byte("b")
	for _, step := range []struct {
		old, value []byte
		swapped    bool
		after      []byte
	}{
		{a, b, false, nil},
		{nil, a, true, a},
		{nil, b, false, a},
		{b, b, false, a},
		{b, nil, false, a},
		{nil, nil, false, a},
		{a, b, true, b},
		{b, nil, true, nil},
	} {
		swapped, err := s.store.SwapValue(s.Context(), "a", "x", step.old, step.value)
		s.check(err)
		after, err := s.store.Value(s.Context(), "a", "x")
		s.check(err)
		s.equal([]any{swapped, after}, []any{step.swapped, step.after})
	}
}
