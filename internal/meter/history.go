package meter

import (
	"cmp"
	"maps"
)

const (
	// maxRecords bounds a History, at about 300 bytes each.
	maxRecords = 1024
	// A full History forgets records until it has this many.
	keptRecords = maxRecords * 3 / 4
	minPruneAt  = 16
)

// Moment is when a call was charged or a limit was reset. Resets counts those so
// far, and orders the two within one reading of the clock.
type Moment struct {
	Time   int64
	Resets uint64
}

func (m Moment) before(other Moment) bool {
	return cmp.Or(cmp.Compare(m.Time, other.Time), cmp.Compare(m.Resets, other.Resets)) < 0
}

// Claim asks for a grant's refund.
type Claim struct {
	Grant
	// Since is no later than the grant.
	Since Moment
}

// History is what has happened to some states that their older grants do not know:
// a reset, which makes those void, and other refunds, which move them. It covers up
// to 1,024 keys. Past that it forgets some at random, whose old grants may then get
// back what had refilled.
//
// The zero value is ready. It is not safe for concurrent use.
type History struct {
	byKey   map[uint64]*record
	pruneAt int
}

type record struct {
	reset   Moment
	refunds Checkpoints // in the order of time
	until   int64       // when no grant that it concerns has anything left
}

// Refund pays a claim on a rate. The key tells apart the states that share the history.
func (h *History) Refund(key uint64, s Account, m *Meter, now int64, c Claim) {
	past, g := h.byKey[key], c.Grant
	if past != nil && c.Since.before(past.reset) {
		return
	}
	if m.unit == 0 || !g.by.SameShape(m) {
		s.Refund(m, now, g)
		return
	}
	// Most refunds are of the last charge, and need no record.
	refunds := new(Checkpoints)
	if past != nil {
		refunds = &past.refunds
	}
	// A grant in the instant of a checkpoint may be after it. It has at least what
	// it would if nothing had been charged before it.
	least := g.span - (g.by.minted(now) - g.by.minted(c.Since.Time))
	end := s.(refilling).end()
	refunds.Refund(s, m, now, g, c.Since.Time, now, least)
	if len(refunds.list) > 0 && m.limit > 0 {
		h.note(key, now, m.timeOf(end)).refunds = *refunds
	}
}

// Reset makes void the claims of calls that were charged before a moment. It is told
// how long what they used would have lasted.
func (h *History) Reset(key uint64, at Moment, used Usage) {
	if used.Reset > 0 {
		r := h.note(key, at.Time, at.Time+int64(used.Reset))
		r.reset, r.refunds = at, Checkpoints{}
	}
}

func (h *History) note(key uint64, now, until int64) *record {
	r := h.byKey[key]
	if r == nil {
		h.makeRoom(now)
		r = new(record)
		h.byKey[key] = r
	}
	r.until = max(r.until, until)
	return r
}

func (h *History) makeRoom(now int64) {
	if h.byKey == nil {
		h.byKey = map[uint64]*record{}
	}
	if len(h.byKey) >= h.pruneAt {
		maps.DeleteFunc(h.byKey, func(_ uint64, r *record) bool { return r.until <= now || len(h.byKey) > keptRecords })
		h.pruneAt = min(2*len(h.byKey)+minPruneAt, maxRecords)
	}
}
