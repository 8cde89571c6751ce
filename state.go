package weir

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/rule"
)

const (
	// A rule keeps at most so many states that no tracked resource holds.
	maxSpares = 10_000
	// Up to this many of them stay even when idle, so that a breaker remembers successes.
	keptIdle = 1024
	// Each new one looks at this many others for some to drop.
	sweepSteps = 4
)

// state is what one rule remembers under one key, such as a bucket or a breaker.
// The key is a resource's name, a request's path, the rule's own pattern, or "" if
// the rule is Shared.
type state struct {
	key     string
	limiter limit.Limiter
	quota   quotaSource
	check   atomic.Pointer[check.Check] // under the rule's latest version

	holders atomic.Int32 // bindings and calls; negative once it is dropped
	used    atomic.Bool  // since the sweep last came by
	isSpare bool         // it is in stateTable.spares
	isLent  bool         // it is in stateTable.lent
}

// hold reports false if the state has been dropped.
func (s *state) hold() bool {
	for n := s.holders.Load(); n >= 0; n = s.holders.Load() {
		if s.holders.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (s *state) release() { s.holders.Add(-1) }

// idle reports whether a new state would serve as well.
func (s *state) idle(now int64) bool {
	if s.limiter != nil {
		return s.limiter.Idle(now)
	}
	return (*s.check.Load()).Idle(now)
}

// stateTable holds one rule's states. A tracked resource holds its own for as long
// as it lasts. The others are spare: a call borrows one, and the CLOCK algorithm
// drops those that are idle. It is safe for concurrent use, and borrowing a state
// takes no lock after the second time.
type stateTable struct {
	clock *clock.Clock
	// lent finds a spare state without the lock. It is nil until one is borrowed twice.
	lent   atomic.Pointer[xsync.Map[string, *state]]
	forced forcedBreakers

	mu     sync.Mutex  // taken after Guard.mu
	def    *definition // the rule's latest version
	byKey  map[string]*state
	spares []*state
	hand   int
}

// stateKey bounds the memory of a key that a client may have made up.
func stateKey(name string) string {
	const kept = 64
	if len(name) <= rule.MaxNameLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return strings.ToValidUTF8(name[:kept], "") + "…" + hex.EncodeToString(sum[:])
}

func (t *stateTable) find(key string) *state {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byKey[key]
}

// all yields the states that there are now. It takes t.mu.
func (t *stateTable) all() iter.Seq[*state] {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Values(slices.Collect(maps.Values(t.byKey)))
}

// keep holds a state for a binding, until letGo.
func (t *stateTable) keep(key string, now int64) *state {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.holdOrMake(key, now, false)
}

// letGo leaves it to the sweep to drop a state, so that nothing used is forgotten.
func (t *stateTable) letGo(s *state, now int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep(now)
	t.addSpare(s)
	s.release()
}

// borrow holds a state for a call, until its release. It returns nil if the state
// is new and the table is full. A compact limit is slower, and is idle at any time.
func (t *stateTable) borrow(key string, now int64, compact bool) *state {
	if lent := t.lent.Load(); lent != nil {
		if s, ok := lent.Load(key); ok && s.hold() {
			if !s.used.Load() {
				s.used.Store(true)
			}
			return s
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep(now)
	isNew := t.byKey[key] == nil
	if isNew && len(t.spares) >= maxSpares {
		return nil
	}
	s := t.holdOrMake(key, now, compact)
	t.addSpare(s)
	if !isNew { // most names of a flood never come again
		t.lend(s)
	}
	return s
}

// lend lets calls borrow a state without the lock. It needs t.mu.
func (t *stateTable) lend(s *state) {
	if t.lent.Load() == nil {
		t.lent.Store(xsync.NewMap[string, *state]())
	}
	s.isLent = true
	s.used.Store(true)
	t.lent.Load().Store(s.key, s)
}

// holdOrMake needs t.mu, under which no state in byKey is a dropped one.
func (t *stateTable) holdOrMake(key string, now int64, compact bool) *state {
	s := t.byKey[key]
	if s != nil {
		s.holders.Add(1)
		return s
	}
	s = &state{key: strings.Clone(key)}
	s.holders.Store(1)
	if t.def.limit != nil {
		s.limiter = limit.LimiterFor(t.def.live.limits, s.key, now, compact)
		s.quota = newQuotaSource(s.limiter, t.clock)
	} else {
		s.check.Store(new(t.def.engine.Bind(s.key, nil, now)))
		t.forced.applyTo(s, t.def.Resource, now)
	}
	if t.byKey == nil {
		t.byKey = map[string]*state{}
	}
	t.byKey[s.key] = s
	return s
}

func (t *stateTable) addSpare(s *state) {
	if !s.isSpare {
		s.isSpare, t.spares = true, append(t.spares, s)
	}
}

// sweep needs t.mu.
func (t *stateTable) sweep(now int64) {
	for range sweepSteps {
		if len(t.spares) <= keptIdle {
			return
		}
		t.hand = (t.hand + 1) % len(t.spares)
		s := t.spares[t.hand]
		if s.used.Swap(false) || !s.holders.CompareAndSwap(0, -1) {
			continue
		}
		// Only now is it sure that no call charges the state unseen.
		if !s.idle(now) {
			s.holders.Store(0)
			continue
		}
		delete(t.byKey, s.key)
		if s.isLent {
			t.lent.Load().Delete(s.key)
		}
		last := len(t.spares) - 1
		t.spares[t.hand], t.spares[last] = t.spares[last], nil
		t.spares = t.spares[:last]
	}
}

// follow moves the states to a new version of their rule.
func (t *stateTable) follow(d *definition, now int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.def == d {
		return
	}
	t.def = d
	if d.limit == nil {
		for _, s := range t.byKey {
			s.check.Store(new(d.engine.Bind(s.key, *s.check.Load(), now)))
		}
	}
}

// limiters lists every limiter, those that are being made among them.
func (t *stateTable) limiters() (all []limit.Limiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.byKey {
		all = append(all, s.limiter)
	}
	return all
}

func (t *stateTable) spare() []*state {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.spares)
}
