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

// The warning that a list has had no room for a ban.
const (
	CapCode    = "ban-cap"
	CapProblem = "a rule is at its cap on bans, so some keys that went over its limit were not banned"
	CapFix     = "shorten BanFor, or raise a hotspot rule's MaxKeys above the number of keys banned at once"
)

// List is the bans of one rule, by the hash of their keys, at about 60 bytes each. When it
// is full it starts no more, so a flood of keys cannot lift one. Reading it takes no
// lock. The zero value bans no one, and it is safe for concurrent use.
type List struct {
	// OnFull, if it is set before the first use, is called for each ban that finds no room.
	OnFull func()

	latest  atomic.Int64 // the end of the last ban
	ends    atomic.Pointer[xsync.Map[uint64, int64]]
	started atomic.Uint64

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
	isNew, full := l.add(key, now)
	if full && l.OnFull != nil {
		l.OnFull()
	}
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

func (l *List) add(key uint64, now int64) (added, full bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.length == 0 || l.Left(key, now) > 0 {
		return false, false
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
		return false, true
	}
	ends.Store(key, now+l.length)
	l.latest.Store(max(l.latest.Load(), now+l.length))
	return true, false
}

// Lift ends a key's ban, if it has one.
func (l *List) Lift(key uint64, now int64) {
	if ends := l.ends.Load(); ends != nil && l.Left(key, now) > 0 {
		ends.Delete(key)
	}
}

// Started counts the bans so far.
func (l *List) Started() uint64 { return l.started.Load() }
