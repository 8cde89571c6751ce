// Package events hands a guard's events to its observers, without ever making a
// call wait for one.
package events

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/observe"
)

// An observer that falls behind loses refusal samples long before it loses a
// change of state.
const (
	maxQueuedRefusals = 1 << 10
	maxQueuedEvents   = 1 << 16
)

// Bus hands events to observers. The zero value is ready, and it is safe for
// concurrent use.
type Bus struct {
	refusalObservers atomic.Int32
	dropped          atomic.Uint64

	mu        sync.Mutex
	observers []*observer
	closed    bool
}

// observer has a goroutine only while it has events to work through. Its fields
// are guarded by Bus.mu.
type observer struct {
	notify  func(observe.Event)
	kinds   []observe.EventKind
	queue   []observe.Event
	running bool
}

func (o *observer) wants(kind observe.EventKind) bool {
	return len(o.kinds) == 0 || slices.Contains(o.kinds, kind)
}

// Subscribe calls notify with each later event of the given kinds, or of all kinds
// if none is given.
func (b *Bus) Subscribe(notify func(observe.Event), kinds ...observe.EventKind) (cancel func()) {
	o := &observer{notify: notify, kinds: slices.Clone(kinds)}
	b.add(o)
	return func() { b.remove(o) }
}

// WantsRefusals reports whether any observer takes refusals.
func (b *Bus) WantsRefusals() bool { return b.refusalObservers.Load() > 0 }

// Dropped counts the changes of state that slow observers missed.
func (b *Bus) Dropped() uint64 { return b.dropped.Load() }

func (b *Bus) add(o *observer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.set(append(b.observers, o))
	}
}

func (b *Bus) remove(o *observer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	o.queue = nil
	b.set(slices.DeleteFunc(b.observers, func(other *observer) bool { return other == o }))
}

// Close lets observers finish what is queued. It does not wait for them, as an
// observer may be the one that closes the guard.
func (b *Bus) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.set(nil)
}

func (b *Bus) set(observers []*observer) {
	b.observers = observers
	var n int32
	for _, o := range observers {
		if o.wants(observe.EventRefusal) {
			n++
		}
	}
	b.refusalObservers.Store(n)
}

// Publish never blocks on an observer, so it may be called under any lock.
func (b *Bus) Publish(e observe.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e.Time = time.Now()
	for _, o := range b.observers {
		switch {
		case !o.wants(e.Kind), e.Kind == observe.EventRefusal && len(o.queue) >= maxQueuedRefusals:
		case len(o.queue) >= maxQueuedEvents:
			b.dropped.Add(1)
		default:
			o.queue = append(o.queue, e)
			if !o.running {
				o.running = true
				go b.deliver(o)
			}
		}
	}
}

func (b *Bus) deliver(o *observer) {
	finished := false
	defer func() {
		if !finished { // the observer panicked, or called runtime.Goexit
			_ = recover()
			go b.deliver(o)
		}
	}()
	for e, ok := b.next(o); ok; e, ok = b.next(o) {
		o.notify(e)
	}
	finished = true
}

func (b *Bus) next(o *observer) (e observe.Event, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	o.running = len(o.queue) > 0
	if !o.running {
		o.queue = nil
		return observe.Event{}, false
	}
	e, o.queue = o.queue[0], o.queue[1:]
	return e, true
}
