package ledger

import (
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

// NewShare returns a ledger for an instance's shares of limits, in which any cost fits.
func NewShare(maxKeys int) *Ledger {
	l := New(maxKeys)
	for i := range l.shards {
		l.shards[i].stretch = true
	}
	return l
}

// A window's share starts again when it is over the fleet's by this fraction.
const followSlack = 8

// Following says how a share follows a [Reply].
type Following struct {
	// Used is how much of the share counts as used.
	Used float64
	// Frozen leaves the share as it is, and only looks for a loss.
	Frozen bool
	// TrustFrom is the time of the oldest reply that can show a loss.
	TrustFrom int64
}

// Follow keeps a rate's share ready for an outage, unless the reply shows that the
// store has lost some of the key's use. It then returns that.
func (l *Ledger) Follow(now int64, key string, part driver.Limit, r *Reply, f Following) Loss {
	s, a := l.open(now, key, part, true)
	defer s.mu.Unlock()
	loss := a.check(now, r, f.TrustFrom)
	if loss.Used == 0 && !f.Frozen && !a.inOtherPeriod(now, r) {
		a.follow(now, r.Charged, f.Used)
	}
	return loss
}

// follow sets what is used, after a call that the store charged some cost.
func (a *account) follow(now, cost int64, used float64) {
	if a.bucket != nil {
		if a.WarmUp > 0 && cost > 0 {
			a.state.Take(a.meter, now, cost, int64(flow.MaxWait)) // for its warmth
		}
		a.bucket.SetLevel(a.meter, now, used)
		a.surplus = nil
		return
	}
	// The instance's own calls date the charges, so that they expire about when
	// the fleet's do. It starts again only when it is well over.
	a.state.Take(a.meter, now, cost, 0)
	has, want := int64(a.state.Usage(a.meter, now).Used), int64(used)
	if has > want+want/followSlack || has > want && (a.Algorithm == flow.FixedWindow || a.Algorithm == flow.Calendar) {
		a.state.Reset()
		has = 0
	}
	a.state.Charge(a.meter, now, max(0, want-has))
}

// SyncBatch bounds the takes that are sent at once, and so how long they hold
// back the end of an outage.
const SyncBatch = 16 * driver.MaxBatch

// NoteUnsynced notes a cost that a key's share admitted in the store's place, or with a
// negative one gave back. Otherwise each outage would spend a long quota twice.
func (l *Ledger) NoteUnsynced(now int64, key string, whole driver.Limit, cost int64) {
	s := l.lock(key)
	defer s.mu.Unlock()
	if a := s.accounts[key]; a != nil {
		a.seen.add(now, &whole, cost)
	}
	cost = min(s.unsynced[key].Cost+cost, flow.MaxLimit)
	if cost <= 0 || s.accounts[key] == nil {
		delete(s.unsynced, key)
		return
	}
	if s.unsynced == nil {
		s.unsynced = make(map[string]unsyncedCharge)
	}
	s.unsynced[key] = unsyncedCharge{whole, cost}
}

type unsyncedCharge struct {
	Limit driver.Limit
	Cost  int64
}

// CollectUnsynced appends takes for what is unsynced and has not recovered since, until
// there are SyncBatch, and forgets them.
func (l *Ledger) CollectUnsynced(ops []driver.Op, now int64) []driver.Op {
	for i := range l.shards {
		s := &l.shards[i]
		s.mu.Lock()
		for key, o := range s.unsynced {
			if len(ops) == SyncBatch {
				break
			}
			a := s.accounts[key]
			if cost := min(o.Cost, int64(a.state.Usage(a.meter, now).Used)); cost > 0 {
				ops = append(ops, driver.Op{Verb: driver.Take, Key: key, Limit: o.Limit, Cost: cost})
			}
			delete(s.unsynced, key)
		}
		if len(s.unsynced) == 0 {
			s.unsynced = nil
		}
		s.mu.Unlock()
	}
	return ops
}

// Drain forgets every key, and returns a reset of each that had not recovered.
func (l *Ledger) Drain(now int64) (resets []driver.Op) {
	for i := range l.shards {
		s := &l.shards[i]
		s.mu.Lock()
		for key, a := range s.accounts {
			if a.state.Usage(a.meter, now).Used > 0 {
				resets = append(resets, driver.Op{Verb: driver.Reset, Key: key, Limit: a.Limit})
			}
		}
		s.accounts, s.unsynced = nil, nil
		s.mu.Unlock()
	}
	return resets
}
