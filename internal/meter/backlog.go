package meter

import (
	"cmp"
	"maps"
)

// Moment is when a call began or a limit was reset. Resets counts those so far,
// and orders the two within one reading of the clock.
type Moment struct {
	Time   int64
	Resets uint64
}

// After returns a moment after every call that began by now, for a caller that
// counts no resets.
func After(now int64) Moment { return Moment{now, 1} }

func (m Moment) before(other Moment) bool {
	return cmp.Or(cmp.Compare(m.Time, other.Time), cmp.Compare(m.Resets, other.Resets)) < 0
}

// Claim asks for a grant's refund. The zero value releases a slot.
type Claim struct {
	Grant
	// Since is no later than the grant.
	Since Moment
	// Unused is how much of Cost a call that went ahead did not need. It is 0 for
	// one that gave up, and gets all back.
	Unused, Cost int64
}

// Backlog is what refunds must remember beside a state.
//
// It holds the refunds that a later reservation stood on, and pays them if that
// one is given back too. Otherwise a queue whose callers all give up in order of
// arrival would stay charged for all but the last. That takes about two entries
// at most for each cancelled call whose turn has not passed. It also holds the
// history of up to maxHistories keys, while their old grants can be claimed.
//
// The zero value is ready. It is not safe for concurrent use.
type Backlog struct {
	held    map[place]Claim
	pruneAt int
	past    *histories
}

type place struct {
	key  uint64
	mark int64
}

// Refund pays a claim on s, now or later. The key tells apart the states that
// share the backlog.
func (b *Backlog) Refund(key uint64, s Account, m *Meter, now int64, c Claim) {
	for b.pay(key, s, m, now, c) {
		if len(b.held) == 0 {
			return
		}
		before := place{key, c.mark - c.span}
		next, ok := b.held[before]
		if !ok {
			return
		}
		delete(b.held, before)
		c = next
	}
	if len(b.held) >= b.pruneAt {
		maps.DeleteFunc(b.held, func(_ place, old Claim) bool { return old.mark <= old.by.minted(now) })
		b.pruneAt = 2*len(b.held) + 16
	}
	if b.held == nil {
		b.held = make(map[place]Claim)
	}
	b.held[place{key, c.mark}] = c
}

func (b *Backlog) pay(key uint64, s Account, m *Meter, now int64, c Claim) (done bool) {
	h, g := b.past.of(key), c.Grant
	if h != nil && m.algorithm != concurrency && c.Since.before(h.reset) {
		return true
	}
	if c.Unused > 0 {
		g = g.Unused(c.Unused, c.Cost)
	}
	if m.unit == 0 || !g.by.SameShape(m) {
		return s.Refund(m, now, g)
	}
	// Most refunds are of the last charge, and need no history.
	var fresh Checkpoints
	refunds := &fresh
	if h != nil {
		refunds = &h.refunds
	}
	// A grant in the instant of a checkpoint may be after it. It has at least what
	// it would if it had been first in line.
	least := c.span - (g.by.minted(now) - g.by.minted(c.Since.Time))
	end := s.(refilling).end()
	if done = refunds.Refund(s, m, now, g, c.Since.Time, now, least); len(refunds.list) > 0 && m.limit > 0 {
		b.note(key, now, m.timeOf(end)).refunds = *refunds
	}
	return done
}

// Reset makes void the claims of calls that began before a moment. It is told how
// long what they used would have lasted.
func (b *Backlog) Reset(key uint64, at Moment, used Usage) {
	if used.Reset > 0 {
		h := b.note(key, at.Time, at.Time+int64(used.Reset))
		h.reset, h.refunds = at, Checkpoints{}
	}
}

func (b *Backlog) note(key uint64, now, until int64) *history {
	if b.past == nil {
		b.past = &histories{byKey: map[uint64]*history{}}
	}
	return b.past.note(key, now, until)
}
