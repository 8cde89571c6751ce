// Package ban keeps the keys that a rule has banned in this process. They are apart from
// what the keys have used, so that no eviction there can lift one.
package ban

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/weir-go/weir/internal/meter"
)

const (
	// MinRoom is how many bans a list can hold, however few keys its rule tracks.
	MinRoom = 1 << 16
	// A full list looks for bans that have ended at most this often.
	sweepGap = int64(time.Second)
	// Any other does when it has doubled, and grown by this many.
	sweepMargin = 64
)

// List is the bans of one rule, by the hash of their keys, at about 60 bytes each. When it
// is full it starts no more, so a flood of keys cannot lift one. Reading it takes no
// lock. The zero value bans no one, and it is safe for concurrent use.
type List struct {
	latest  atomic.Int64 // the end of the last ban
	ends    atomic.Pointer[xsync.Map[uint64, int64]]
	started atomic.Uint64
	missed  atomic.Bool

	mu           sync.Mutex
	length       int64
	room         int
	sweptAt      int64
	sizeForSweep int
}

// Set gives new bans their length, and bounds their number. A length of 0 lifts all.
func (l *List) Set(length time.Duration, maxKeys int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.length, l.room = int64(length), max(maxKeys, MinRoom)
	l.missed.Store(false)
	if length == 0 {
		l.latest.Store(0)
		l.ends.Store(nil)
	}
}

// Left returns how much longer a key is banned, or 0.
func (l *List) Left(key uint64, now int64) int64 {
	if now >= l.latest.Load() {
		return 0
	}
	return l.lookUp(key, now)
}

func (l *List) lookUp(key uint64, now int64) int64 {
	ends := l.ends.Load()
	if ends == nil {
		return 0
	}
	end, _ := ends.Load(key)
	return max(0, end-now)
}

// Strike bans a key whose call was refused, if delay says that its own limit has no room
// for that call now, but will have. It never lengthens a ban, and returns what is left of one.
func (l *List) Strike(key uint64, now int64, delay func() int64) int64 {
	if left := l.Left(key, now); left > 0 || !IsOver(delay()) {
		return left
	}
	isNew := l.add(key, now)
	// A refund since the first look found no ban to lift.
	if !IsOver(delay()) {
		l.Lift(key, now)
	} else if isNew {
		l.started.Add(1)
	}
	return l.Left(key, now)
}

// IsOver reports whether a call's wait shows a limit that is used up. A call that can never
// fit says nothing about that.
func IsOver(wait int64) bool { return wait > 0 && wait != meter.Never }

func (l *List) add(key uint64, now int64) (added bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.length == 0 || l.Left(key, now) > 0 {
		return false
	}
	ends := l.ends.Load()
	if ends == nil {
		ends = xsync.NewMap[uint64, int64]()
		l.ends.Store(ends)
	}
	if size := ends.Size(); size >= l.sizeForSweep || size >= l.room && now-l.sweptAt >= sweepGap {
		for key, end := range ends.Range {
			if end <= now {
				ends.Delete(key)
			}
		}
		l.sweptAt, l.sizeForSweep = now, 2*ends.Size()+sweepMargin
	}
	if ends.Size() >= l.room {
		l.missed.Store(true)
		return false
	}
	ends.Store(key, now+l.length)
	l.latest.Store(max(l.latest.Load(), now+l.length))
	return true
}

// Lift ends a key's ban, if it has one.
func (l *List) Lift(key uint64, now int64) {
	if ends := l.ends.Load(); ends != nil && l.Left(key, now) > 0 {
		ends.Delete(key)
	}
}

// Stats is what a rule's bans have come to in this process.
type Stats struct {
	Started uint64
	// Missed is true if a ban has found no room since the rule last changed.
	Missed bool
}

// Stats takes no lock.
func (l *List) Stats() Stats { return Stats{Started: l.started.Load(), Missed: l.missed.Load()} }
