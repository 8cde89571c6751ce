package weir

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/meter/compile"
	"github.com/weir-go/weir/rule"
)

// A builder is a value. Each method returns a changed copy and leaves its
// receiver as it was, so builders are safe to reuse and to share. Nothing is
// checked until the rule loads.

func except(s *rule.Scope, patterns []string) { s.Except = slices.Concat(s.Except, patterns) }

// choice notices a second algorithm, which would silently replace the first.
type choice struct {
	dropped string
}

func (c *choice) set(s *flow.Spec, to flow.Spec) {
	if s.Algorithm != "" && (s.Algorithm != to.Algorithm || s.Per != to.Per || s.Period != to.Period) {
		c.dropped = compile.Shape(*s)
	}
	s.Algorithm, s.Limit, s.Per, s.Period = to.Algorithm, to.Limit, to.Per, to.Period
}

// check gives a spec that lacks an algorithm a valid period, so that the one
// mistake is reported once.
func (c choice) check(s *flow.Spec) field.Faults {
	var f field.Faults
	if s.Algorithm == "" {
		s.Per = time.Second
		f.Add("algorithm", "is missing, want one of TokenBucket, LeakyBucket, FixedWindow, SlidingWindow, SlidingLog, Calendar, Concurrency")
	} else if c.dropped != "" {
		f.Add("algorithm", fmt.Sprintf("is both %s and %s, want one: give each a rule of its own", c.dropped, compile.Shape(*s)))
	}
	return f
}

// chain is an immutable list, so that a builder that is extended in a loop does
// not copy all that it holds each time.
type chain[T any] struct {
	before *chain[T]
	items  []T
}

func (c *chain[T]) add(items ...T) *chain[T] { return &chain[T]{c, slices.Clone(items)} }

// all returns nil only when add was never called.
func (c *chain[T]) all() []T {
	if c == nil {
		return nil
	}
	all := []T{}
	for ; c != nil; c = c.before {
		for _, item := range slices.Backward(c.items) {
			all = append(all, item)
		}
	}
	slices.Reverse(all)
	return all
}
