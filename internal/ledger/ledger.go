package ledger

import (
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/calendar"
	"github.com/weir-go/weir/internal/meter"
)

const (
	ledgerShards = 16
	maxCompiled  = 256 // that one shard remembers for new keys
	// In a shard of some size, a new key looks at a few others, so that recovered
	// keys go faster than new ones come. In a smaller one they would only return.
	sweptFrom    = 4096
	insertSample = 2
	evictSample  = 16
	sweepSample  = 512
)

// Ledger runs ops in memory, with the algorithms of package meter. It is the
// core of package memstore, and what an instance decides on without its store.
//
// A key takes about 200 bytes beside its [meter.State]. Recovered keys are
// dropped. When it is full, a new key replaces the one that has used the least
// of a random few, but never one with slots held. It is safe for concurrent
// use. Make one with [New].
type Ledger struct {
	seed      maphash.Seed
	perShard  atomic.Int64
	calendars calendars
	shards    [ledgerShards]ledgerShard
}

type ledgerShard struct {
	mu        sync.Mutex
	accounts  map[string]*account
	compiled  map[driver.Limit]*compiledLimit
	calendars *calendars
	unsynced  map[string]unsyncedCharge // by a share, to the store
	stretch   bool                      // any cost fits, as it must in an instance's share
	_         [23]byte
}

// compiledLimit is a limit, compiled.
type compiledLimit struct {
	driver.Limit
	meter *meter.Meter
}

// New returns an empty ledger for about maxKeys keys.
func New(maxKeys int) *Ledger { return NewOn(calendar.SystemClock, maxKeys) }

// NewOn is [New] with another clock for calendars.
func NewOn(wall calendar.Wall, maxKeys int) *Ledger {
	l := &Ledger{seed: maphash.MakeSeed(), calendars: calendars{wall: wall}}
	l.SetMaxKeys(maxKeys)
	for i := range l.shards {
		l.shards[i].calendars = &l.calendars
	}
	return l
}

// SetMaxKeys changes the bound. Keys that are over a lower one go as they recover.
func (l *Ledger) SetMaxKeys(maxKeys int) {
	// The margin is for keys that fall unevenly on the shards.
	even := maxKeys / ledgerShards
	l.perShard.Store(int64(even + even/16 + evictSample))
}

// Do runs a valid op at a time in nanoseconds since the Unix epoch.
func (l *Ledger) Do(now int64, op *driver.Op) driver.Result {
	s, a := l.open(now, op.Key, op.Limit, op.Verb != driver.Read && op.Verb != driver.Peek)
	defer s.mu.Unlock()
	switch {
	case op.Verb == driver.Peek && a.slots == nil:
		return driver.Result{OK: true, Usage: flow.Usage(a.state.Usage(a.meter, now))}
	case op.Verb == driver.Read || op.Verb == driver.Peek:
		return a.readUnder(s.compile(op.Limit, now), now, op.Cost)
	}
	return a.do(now, op)
}

// DoBatch runs a valid batch, and fills in a result for each op.
func (l *Ledger) DoBatch(now int64, ops []driver.Op, results []driver.Result) {
	for len(ops) > 0 {
		n := driver.LinkedRun(ops)
		if n == 1 {
			results[0] = l.Do(now, &ops[0])
		} else {
			l.doLinked(now, ops[:n], results)
		}
		ops, results = ops[n:], results[n:]
	}
}

// doLinked runs takes that are for one call, and charges all or none.
func (l *Ledger) doLinked(now int64, ops []driver.Op, results []driver.Result) {
	var locked [ledgerShards]bool
	for i := range ops {
		locked[l.shardOf(ops[i].Key)] = true
	}
	for i := range l.shards { // in order, so that two calls cannot deadlock
		if locked[i] {
			l.shards[i].mu.Lock()
			defer l.shards[i].mu.Unlock()
		}
	}
	find := func(op *driver.Op) *account {
		return l.shards[l.shardOf(op.Key)].account(now, op.Key, op.Limit, true, int(l.perShard.Load()))
	}
	allFit := true
	for i := range ops {
		allFit = allFit && find(&ops[i]).fits(now, &ops[i])
	}
	for i := range ops {
		op := &ops[i]
		if a := find(op); allFit || !a.fits(now, op) {
			results[i] = a.do(now, op)
		} else {
			results[i] = a.passOver(now, op)
		}
	}
}

// open returns a key's account with its shard locked.
func (l *Ledger) open(now int64, key string, limit driver.Limit, change bool) (*ledgerShard, *account) {
	s := l.lock(key)
	return s, s.account(now, key, limit, change, int(l.perShard.Load()))
}

// account needs the lock. Unless the account is to be changed, it stays under the
// limit that it had, and a missing one is not added.
func (s *ledgerShard) account(now int64, key string, limit driver.Limit, change bool, most int) *account {
	a := s.accounts[key]
	switch {
	case a != nil && a.Limit == limit:
	case a == nil || a.Algorithm != limit.Algorithm:
		a = newAccount(s.compile(limit, now))
		if change {
			s.makeRoom(now, most)
			s.accounts[key] = a
		}
	case change:
		a.convert(s.compile(limit, now), now)
	}
	return a
}

func (l *Ledger) shardOf(key string) uint64 { return maphash.String(l.seed, key) % ledgerShards }

func (l *Ledger) lock(key string) *ledgerShard {
	s := &l.shards[l.shardOf(key)]
	s.mu.Lock()
	return s
}

func (s *ledgerShard) drop(key string) {
	delete(s.accounts, key)
	delete(s.unsynced, key)
}

func (s *ledgerShard) compile(limit driver.Limit, now int64) *compiledLimit {
	g := s.compiled[limit]
	if g == nil {
		if s.compiled == nil || len(s.compiled) >= maxCompiled {
			s.compiled = make(map[driver.Limit]*compiledLimit)
		}
		g = &compiledLimit{limit, s.newMeter(limit, now)}
		if s.stretch {
			g.meter = g.meter.Stretched()
		}
		s.compiled[limit] = g
	}
	return g
}

func (s *ledgerShard) newMeter(l driver.Limit, now int64) *meter.Meter {
	if l.Algorithm == flow.Calendar {
		return meter.NewCalendar(l.Limit, s.calendars.tracker(&l))
	}
	return meter.New(string(l.Algorithm), l.Limit, l.Capacity, l.Per, l.WarmUp, now)
}

func (s *ledgerShard) makeRoom(now int64, most int) {
	if s.accounts == nil {
		s.accounts = make(map[string]*account)
	}
	if len(s.accounts) >= sweptFrom {
		s.sweep(now, insertSample)
	}
	if len(s.accounts) < most {
		return
	}
	victim, least, seen := "", math.Inf(1), 0
	for key, a := range s.accounts {
		if worth := a.worth(now); worth < least {
			victim, least = key, worth
		}
		seen++
		if seen == evictSample {
			break
		}
	}
	s.drop(victim)
}

// sweep relies on a map's iteration starting at a random place.
func (s *ledgerShard) sweep(now int64, sample int) (dropped int) {
	for key, a := range s.accounts {
		if a.idle(now) {
			s.drop(key)
			dropped++
		}
		sample--
		if sample == 0 {
			break
		}
	}
	return dropped
}

// Sweep drops recovered keys, a few hundred at a time, for as long as a quarter
// of those that it looks at are. Call it now and then, to give back what a flood
// of keys took.
func (l *Ledger) Sweep(now int64) {
	for i := range l.shards {
		for s, dropped := &l.shards[i], sweepSample; dropped > sweepSample/4; {
			s.mu.Lock()
			dropped = s.sweep(now, sweepSample)
			if len(s.accounts) == 0 {
				s.accounts = nil
			}
			s.mu.Unlock()
		}
	}
}

// Len counts the keys, which may include recovered ones.
func (l *Ledger) Len() (n int) {
	for i := range l.shards {
		s := &l.shards[i]
		s.mu.Lock()
		n += len(s.accounts)
		s.mu.Unlock()
	}
	return n
}
