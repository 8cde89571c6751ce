package weir

import (
	"context"
	"errors"
	"runtime"
	"time"
)

// raced is the end of one of the two attempts of a hedged call.
type raced[T any] struct {
	Attempt[T]
	index    int
	refused  bool
	returned bool // Run did, and neither panicked nor called runtime.Goexit
	panicked any
}

// race is a first attempt and its hedge. Only the caller's goroutine uses it.
type race[T any] struct {
	Attempts[T]
	results chan raced[T]
	cancels []context.CancelFunc
	running int
}

// hedge makes the first attempt, and a second beside it if that is slow. It returns
// the first answer, or else the last failure, and how many attempts it made.
func (a Attempts[T]) hedge(ctx context.Context, r retries, first Entry) (last Attempt[T], made int) {
	if delay := r.rule.Hedge.Delay(); delay > 0 {
		last, made = a.race(ctx, r, first, delay)
	} else {
		last, made = a.Run(ctx, first), 1
	}
	if last.answered() && ctx.Err() == nil {
		r.rule.Hedge.Observe(time.Duration(r.guard.clock.Now() - r.began))
	}
	return last, made
}

func (a Attempts[T]) race(ctx context.Context, r retries, first Entry, delay time.Duration) (last Attempt[T], made int) {
	const contenders = 2
	x := &race[T]{Attempts: a, results: make(chan raced[T], contenders)}
	winner := -1
	defer func() { x.abandonAllBut(winner) }()
	x.start(ctx, func(context.Context) (Entry, error) { return first, nil })
	timer := time.NewTimer(delay)
	defer timer.Stop()
	for x.running > 0 {
		select {
		case <-timer.C:
			if r.spend() {
				x.start(ctx, func(ctx context.Context) (Entry, error) { return a.enterHedge(ctx, r, delay) })
			}
		case result := <-x.results:
			x.running--
			if result.refused {
				continue
			}
			result.rethrow()
			if winner >= 0 {
				a.free(last)
			}
			last, winner, made = result.Attempt, result.index, made+1
			// An attempt may have been refused, further in, the very slot that the other holds.
			if (last.answered() || last.Permanent) && !errors.Is(last.Err, ErrBlocked) {
				return last, made
			}
		}
	}
	return last, made
}

func (a Attempts[T]) enterHedge(ctx context.Context, r retries, delay time.Duration) (Entry, error) {
	entry, err := a.Enter(ctx)
	if err != nil {
		r.rule.Budget.GiveBack()
		return entry, err
	}
	r.rule.Hedged.Add(1)
	entry.tellRepeat(ctx, Repeat{Resource: r.resource, Attempt: 2, Waited: delay, Hedge: true})
	return entry, nil
}

func (x *race[T]) start(ctx context.Context, enter func(context.Context) (Entry, error)) {
	ctx, cancel := context.WithCancel(ctx)
	result := raced[T]{index: len(x.cancels)}
	x.cancels, x.running = append(x.cancels, cancel), x.running+1
	go func() {
		defer func() {
			result.panicked = recover()
			x.results <- result
		}()
		entry, err := enter(ctx)
		result.refused = err != nil
		if err == nil {
			// The winner's context must last as long as its call, which may be a download.
			entry.call.cancels, entry.call.repeatable = append(entry.call.cancels, cancel), true
			result.Attempt = x.Run(ctx, entry)
			result.returned = true
		}
	}()
}

// rethrow does on the caller's goroutine what the attempt did on its own.
func (r raced[T]) rethrow() {
	if r.panicked != nil {
		panic(r.panicked)
	}
	if !r.returned {
		runtime.Goexit()
	}
}

func (x *race[T]) abandonAllBut(winner int) {
	for i, cancel := range x.cancels {
		if i != winner {
			cancel()
		}
	}
	if x.running > 0 && x.Free != nil {
		go func() {
			if loser := <-x.results; loser.returned {
				x.free(loser.Attempt)
			}
		}()
	}
}
