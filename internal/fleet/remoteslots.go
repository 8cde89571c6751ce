package fleet

import (
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/keytable"
)

const (
	// remoteSlotLife is how long into an outage the calls of other instances are taken
	// to hold their slots. No one can see them end.
	remoteSlotLife = int64(time.Minute)
	maxRemoteKeys  = 100_000
	maxWatched     = 64
)

// remoteSlots is the keys of a concurrency rule on which other instances were last seen
// to hold more than their shares. An outage leaves this instance less than its own
// there. The zero value is ready.
type remoteSlots struct {
	mu      sync.Mutex
	keys    map[string]room
	watched map[[sha256.Size]byte]struct{} // resources that are read with each heartbeat
}

// room is how many slots an instance can hold: those that it did, and its share of
// the free ones.
type room struct {
	slots  int
	seenAt int64
}

// countsSlots reports whether an outage needs to know the slots of other instances.
func (l *Limiter) countsSlots(t *terms) bool {
	return t.holdsSlots() && t.shares() && !t.split()
}

// noteRemoteSlots is told a key's usage in the store, once the share knows the instance's own.
func (l *Limiter) noteRemoteSlots(t *target, fleet flow.Usage, own int) {
	if !l.countsSlots(t.terms) {
		return
	}
	share, slots := l.share.Load(), own
	if fleet.Remaining > 0 {
		slots += share.portion(fleet.Remaining)
	}
	c := &l.remote
	c.mu.Lock()
	defer c.mu.Unlock()
	if fleet.Used <= own || slots >= share.of(t.limit).Limit {
		delete(c.keys, t.key)
		return
	}
	if c.keys == nil {
		c.keys = map[string]room{}
	}
	if _, known := c.keys[t.key]; known || len(c.keys) < maxRemoteKeys {
		c.keys[t.key] = room{slots, l.node.Now()}
	}
}

func (c *remoteSlots) room(key string, now int64) (slots int, limited bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, ok := c.keys[key]
	return r.slots, ok && now-r.seenAt < remoteSlotLife
}

// watch keeps up with a flow rule's resource, even if it gets no call here.
func (l *Limiter) watch(digest [sha256.Size]byte) {
	if t := l.terms.Load(); t.rule.Param != "" || !t.holdsSlots() {
		return
	}
	c := &l.remote
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watched == nil {
		c.watched = map[[sha256.Size]byte]struct{}{}
	}
	if len(c.watched) < maxWatched {
		c.watched[digest] = struct{}{}
	}
}

// survey reads the watched resources, and forgets what was seen before the slots
// that were held then could have expired.
func (l *Limiter) survey() {
	n, t, c := l.node, l.terms.Load(), &l.remote
	if !l.countsSlots(t) || !n.up() {
		return
	}
	digests := keysOf(&c.mu, c.watched)
	reads, sent := make([]driver.Op, len(digests)), make([]pending, len(digests))
	for i := range digests {
		reads[i] = driver.Op{Verb: driver.Read, Key: t.key(&digests[i], &keytable.Key{}), Limit: t.base}
		sent[i] = n.post(reads[i])
	}
	n.loops.Go(func() { // a slow store must not hold back the heartbeat
		for i, p := range sent {
			result := p.wait()
			if result == nil {
				return
			}
			l.noteRemoteSlots(&target{t, reads[i].Key, t.base}, result.Usage, l.ledger.Do(n.Now(), &reads[i]).Usage.Used)
		}
		stale := n.Now() - slotBeats*int64(n.Heartbeat)
		c.mu.Lock()
		defer c.mu.Unlock()
		maps.DeleteFunc(c.keys, func(_ string, r room) bool { return r.seenAt < stale })
	})
}
