package action

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
)

const (
	refusalsPerKey = 8
	// generationBytes holds about 4,000 keys of usual length.
	generationBytes = 2 << 20
	bytesPerKey     = 480
)

// RefusalLog remembers the last refusals of each key under one rule. A key has one
// entry however often it is refused, so a loud one cannot push out a quiet one.
//
// It holds two generations of about 2 MB. When the newer is full the older is
// dropped, so a key lasts until some 4,000 others have been refused after it. The
// zero value is empty and takes no memory, and it is safe for concurrent use.
type RefusalLog struct {
	newer, older atomic.Pointer[generation]
}

type generation struct {
	keys  *xsync.Map[string, *keyLog]
	bytes atomic.Int64
}

type keyLog struct {
	refused atomic.Uint64
	last    atomic.Pointer[mark]

	mu    sync.Mutex
	marks []*mark // oldest first
}

// mark is the first refusal of a second. Later ones only add to the key's count.
type mark struct {
	at       int64 // on the guard's clock
	before   uint64
	resource string
	shadow   bool
}

// Add counts a refusal, at a time in nanoseconds. It takes no lock and allocates
// nothing, but for a key's first refusal in a second.
func (l *RefusalLog) Add(value, resource string, shadow bool, now int64) {
	if len(value) > maxValue {
		return
	}
	k := l.entry(value)
	before := k.refused.Add(1) - 1
	if last := k.last.Load(); last == nil || now-last.at >= int64(time.Second) {
		k.mark(last, &mark{now, before, resource, shadow})
	}
}

func (k *keyLog) mark(last, next *mark) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.last.CompareAndSwap(last, next) {
		k.marks = append(slices.Delete(k.marks, 0, max(0, len(k.marks)+1-refusalsPerKey)), next)
	}
}

func (l *RefusalLog) entry(value string) *keyLog {
	g := l.newer.Load()
	if k := g.find(value); k != nil {
		return k
	}
	k := l.older.Load().find(value)
	if k == nil {
		k = new(keyLog)
	}
	if g == nil || g.bytes.Load() >= generationBytes {
		if l.newer.CompareAndSwap(g, &generation{keys: xsync.NewMap[string, *keyLog]()}) {
			l.older.Store(g)
		}
		g = l.newer.Load()
	}
	k, known := g.keys.LoadOrStore(strings.Clone(value), k)
	if !known {
		g.bytes.Add(int64(bytesPerKey + len(value)))
	}
	return k
}

func (g *generation) find(value string) *keyLog {
	if g == nil {
		return nil
	}
	k, _ := g.keys.Load(value)
	return k
}

// Values yields each value that is remembered, some of them twice.
func (l *RefusalLog) Values(yield func(string) bool) {
	more := true
	for _, g := range []*generation{l.newer.Load(), l.older.Load()} {
		if g != nil && more {
			g.keys.Range(func(value string, _ *keyLog) bool {
				more = yield(value)
				return more
			})
		}
	}
}

// Of returns a value's count of refusals and the last few, newest first.
func (l *RefusalLog) Of(value string, now int64) (refused uint64, last []Refusal) {
	k := l.newer.Load().find(value)
	if k == nil {
		k = l.older.Load().find(value)
	}
	if k == nil {
		return 0, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	refused = k.refused.Load()
	upTo, wall := refused, time.Now()
	for _, m := range slices.Backward(k.marks) {
		last = append(last, Refusal{Time: wall.Add(time.Duration(m.at - now)), Resource: m.resource, Calls: upTo - min(upTo, m.before), Shadow: m.shadow})
		upTo = m.before
	}
	return refused, last
}
