package weir

import (
	"context"
	"errors"
	"slices"
)

// Do runs fn if the guard admits the call, and otherwise returns the error that
// [Guard.Entry] would. A panic or a [runtime.Goexit] in fn counts as a failure.
func Do[T any](ctx context.Context, g *Guard, resource string, fn func(context.Context) (T, error), opts ...CallOption) (T, error) {
	entry, err := g.Entry(ctx, resource, opts...)
	if err != nil {
		var zero T
		return zero, err
	}
	outcome := Failure
	defer func() { entry.End(outcome) }()
	out, err := fn(entry.contextIfShedChecked(ctx))
	outcome = g.Classify(resource, err)
	return out, err
}

// contextIfShedChecked allocates a context only while it can spare nested calls
// from being shed. The entry must not have been shared yet.
func (e Entry) contextIfShedChecked(ctx context.Context) context.Context {
	if e.call.ShedChecked {
		return &carrier{Context: ctx, call: e.call, generation: e.generation, priority: e.priority, unlisted: true}
	}
	return ctx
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
	outcome := Failure
	defer func() { entry.End(outcome) }()
	out, err = f.fn(entry.contextIfShedChecked(ctx), in)
	if f.settle != nil {
		entry.Settle(f.settle(out, err))
	}
	outcome = f.resource.guard.Classify(f.resource.name, err)
	if f.fallback != nil && (errors.Is(err, ErrBlocked) || outcome == Failure && f.onFailure) {
		entry.End(outcome) // the fallback is not part of the call
		return f.fallback(ctx, in, err)
	}
	return out, err
}
