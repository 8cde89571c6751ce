package weir

import (
	"context"
	"errors"
	"slices"
)

// Do runs fn if the guard admits the call, and otherwise returns the error that
// [Guard.Entry] would. A panic or a [runtime.Goexit] in fn counts as a failure.
//
// Under a [Retry] rule fn may run several times, and under Hedge twice at once, so it
// must hand back its result only by returning it. Under a [Timeout] rule or Hedge, its
// context ends when it returns.
//
// As a rule may come to hedge it at any time, fn escapes to the heap. So a closure that
// captures variables is allocated, which [Wrap] avoids.
func Do[T any](ctx context.Context, g *Guard, resource string, fn func(context.Context) (T, error), opts ...CallOption) (T, error) {
	entry, err := g.Entry(ctx, resource, opts...)
	if err != nil {
		var zero T
		return zero, err
	}
	last := job[noInput, T]{plain: fn}.do(ctx, entry, opts)
	return last.Value, last.Err
}

type noInput struct{}

// job is the function of one call to [Do] or [Func.Call]. It is a value, so that a
// first attempt that succeeds allocates nothing.
type job[In, Out any] struct {
	plain   func(context.Context) (Out, error)
	wrapped *Func[In, Out]
	in      In
	// marked gives each attempt a context of its own, which the calls in it mark when they
	// give up. That costs an allocation, but nothing else tells them from calls beside it.
	marked bool
}

// do makes the first attempt, and more if a rule says so.
func (j job[In, Out]) do(ctx context.Context, entry Entry, opts []CallOption) Attempt[Out] {
	if !entry.Retries() {
		return j.run(ctx, entry)
	}
	r := entry.takeRetries()
	if entry.Hedges() {
		return j.attempts(r, opts).do(ctx, r, entry)
	}
	j.marked = r.rule != nil && isNested(ctx)
	first := j.run(ctx, entry)
	if first.answered() {
		return first
	}
	return j.attempts(r, opts).retry(ctx, r, first, 1)
}

func (j job[In, Out]) attempts(r retries, opts []CallOption) Attempts[Out] {
	kept := slices.Clone(opts)
	j.marked = true
	return Attempts[Out]{
		Enter: func(ctx context.Context) (Entry, error) { return r.guard.Entry(ctx, r.resource, kept...) },
		Run:   j.run,
	}
}

// run makes one attempt, under an entry that has not been shared.
func (j job[In, Out]) run(ctx context.Context, entry Entry) (a Attempt[Out]) {
	outcome := Failure
	defer func() { entry.End(outcome) }()
	g, resource := entry.call.guard, entry.call.Resource
	var mark *carrier
	if j.marked {
		mark = &carrier{Context: ctx, attempt: true}
		ctx = mark
	}
	ctx = entry.workContext(ctx)
	if j.wrapped == nil {
		a.Value, a.Err = j.plain(ctx)
	} else {
		a.Value, a.Err = j.wrapped.fn(ctx, j.in)
	}
	if j.wrapped != nil && j.wrapped.settle != nil {
		entry.Settle(j.wrapped.settle(a.Value, a.Err))
	}
	if a.Err == nil {
		outcome = Success
		return a
	}
	marks := marksOf(a.Err)
	entry.PushBack(marks.class(), marks.retryAfter)
	outcome = g.Classify(resource, a.Err)
	a.Failed, a.OverQuota = outcome == Failure, marks.overQuota
	a.Permanent, a.RetryAfter = marks.permanent, marks.retryAfter
	a.nestedGaveUp = mark != nil && mark.hasGivenUp()
	return a
}

// workContext allocates a context only for a timeout, while it can spare nested calls
// from being shed, and while a rule reads the param "parent".
func (e Entry) workContext(ctx context.Context) context.Context {
	if e.call.ShedChecked || e.call.guard.rules.Load().readsParent {
		ctx = &carrier{Context: ctx, call: e.call, generation: e.generation, priority: e.priority, unlisted: true}
	}
	return e.Bound(ctx)
}

// Func is a guarded function. Like a builder it is an immutable value, safe for
// concurrent use, whose methods return a changed copy. Make one with [Wrap].
type Func[In, Out any] struct {
	resource  *Resource
	fn        func(context.Context, In) (Out, error)
	options   []func(In) CallOption
	settle    func(Out, error) int
	fallback  func(context.Context, In, error) (Out, error)
	onFailure bool
}

// Wrap guards fn as a resource. The result's Call method has the type of fn,
// and can stand in for it.
func Wrap[In, Out any](g *Guard, resource string, fn func(context.Context, In) (Out, error)) *Func[In, Out] {
	return &Func[In, Out]{resource: g.Resource(resource), fn: fn}
}

// With derives an option of each call, such as a [Param] or a [Cost], from its
// input.
func (f *Func[In, Out]) With(option func(In) CallOption) *Func[In, Out] {
	next := *f
	next.options = append(slices.Clip(f.options), option)
	return &next
}

// Param derives a param of each call from its input.
func (f *Func[In, Out]) Param(name string, value func(In) string) *Func[In, Out] {
	return f.With(func(in In) CallOption { return Param(name, value(in)) })
}

// Settle derives the real cost of each call from its result. See [Entry.Settle].
func (f *Func[In, Out]) Settle(actual func(Out, error) int) *Func[In, Out] {
	next := *f
	next.settle = actual
	return &next
}

// Fallback answers in place of a refused call, and of one whose function returns
// the refusal of a call that it made, as from a client whose breaker is open. It does
// not run when the function fails, because a call that timed out may have happened.
func (f *Func[In, Out]) Fallback(fallback func(context.Context, In, error) (Out, error)) *Func[In, Out] {
	next := *f
	next.fallback = fallback
	return &next
}

// FallbackOnFailure runs the fallback after a [Failure] as well.
func (f *Func[In, Out]) FallbackOnFailure() *Func[In, Out] {
	next := *f
	next.onFailure = true
	return &next
}

// Call runs the function as [Do] would.
func (f *Func[In, Out]) Call(ctx context.Context, in In) (out Out, err error) {
	var buf [4]CallOption
	opts := buf[:0]
	for _, option := range f.options {
		opts = append(opts, option(in))
	}
	entry, err := f.resource.Entry(ctx, opts...)
	if err != nil {
		if f.fallback != nil && errors.Is(err, ErrBlocked) {
			return f.fallback(ctx, in, err)
		}
		return out, err
	}
	last := job[In, Out]{wrapped: f, in: in}.do(ctx, entry, opts)
	if f.fallback != nil && (errors.Is(last.Err, ErrBlocked) || last.Failed && f.onFailure) {
		return f.fallback(ctx, in, last.Err)
	}
	return last.Value, last.Err
}
