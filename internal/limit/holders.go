package limit

import (
	"container/list"
	"sync"
	"sync/atomic"
)

// Holders keeps something for each slot that is held, for a limiter whose Release
// names only a key. It takes about 150 bytes for each. The zero value is empty, and it
// is safe for concurrent use.
type Holders[T any] struct {
	count atomic.Int64
	mu    sync.Mutex
	all   list.List                  // of holder[T], oldest first
	byKey map[string][]*list.Element // oldest first
}

type holder[T any] struct {
	key   string
	value T
}

// Empty takes no lock.
func (h *Holders[T]) Empty() bool { return h.count.Load() == 0 }

// Add notes one more slot of a key.
func (h *Holders[T]) Add(key string, value T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byKey == nil {
		h.byKey = map[string][]*list.Element{}
	}
	h.byKey[key] = append(h.byKey[key], h.all.PushBack(holder[T]{key, value}))
	h.count.Add(1)
}

// Take removes the oldest slot of a key, if it has one.
func (h *Holders[T]) Take(key string) (value T, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.take(key)
}

// TakeOldest removes the oldest slot of any key.
func (h *Holders[T]) TakeOldest() (value T, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.all.Len() == 0 {
		return value, false
	}
	return h.take(h.all.Front().Value.(holder[T]).key)
}

func (h *Holders[T]) take(key string) (value T, ok bool) {
	held := h.byKey[key]
	if len(held) == 0 {
		return value, false
	}
	h.byKey[key] = held[1:]
	if len(held) == 1 {
		delete(h.byKey, key)
	}
	h.count.Add(-1)
	return h.all.Remove(held[0]).(holder[T]).value, true
}
