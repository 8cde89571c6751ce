package weir

import (
	"context"

	"github.com/weir-go/weir/internal/limit"
)

// guardedLimiter is a [Limiter] that needs a guard: for a store, a hook, a check,
// conditions, a key of several params or shadow mode.
type guardedLimiter struct {
	guard    *Guard
	resource *Resource
	def      *definition
	held     limit.Holders[Entry]
}

func newGuardedLimiter(cfg config, d *definition) (*guardedLimiter, error) {
	g, err := newGuard(cfg)
	if err != nil {
		return nil, err
	}
	return &guardedLimiter{guard: g, resource: g.Resource(d.Resource), def: d}, nil
}

func (l *guardedLimiter) allow(key CallOption, opts []CallOption) bool {
	var buf [4]CallOption
	opts = append(append(buf[:0], opts...), CallOption{kind: optionNoWait})
	return l.enter(context.Background(), key, opts) == nil
}

func (l *guardedLimiter) enter(ctx context.Context, key CallOption, opts []CallOption) error {
	entry, err := l.resource.Entry(ctx, opts...)
	if err == nil && l.def.holdsSlot() {
		l.held.Add(slotName(&l.def.form, key), entry)
	} else {
		entry.End(Success)
	}
	return err
}

func (l *guardedLimiter) release(key CallOption) {
	entry, _ := l.held.Take(slotName(&l.def.form, key))
	entry.End(Success)
}
