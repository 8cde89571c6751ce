package meter

import (
	"math"
	"sort"
)

// Ticket returns an admitted grant as plain numbers, for a caller in another
// process: the instant that marks its place, and the tokens that it charged.
func (g Grant) Ticket() (mark int64, span float64) {
	if g.by.unit == 0 {
		return g.mark, float64(g.span)
	}
	return g.by.timeOf(g.mark), float64(g.span) / float64(g.by.unit)
}

// Redeem turns the numbers of [Grant.Ticket] back into a grant to refund.
func (m *Meter) Redeem(mark int64, span float64) Grant {
	if m.unit == 0 {
		return Grant{mark: mark, span: int64(math.Round(span)), by: m}
	}
	// The extra nanosecond covers the rounding of a change of limit.
	return Grant{mark: m.minted(mark + 1), span: m.units(span), by: m}
}

// Level returns the tokens that are used, with their fraction.
func (b *Bucket) Level(m *Meter, now int64) float64 {
	return m.tokens(b.used(m, now))
}

// SetLevel sets the tokens that are used.
func (b *Bucket) SetLevel(m *Meter, now int64, tokens float64) {
	b.tat = m.minted(now) + m.units(tokens)
}

// Lease charges as many tokens as it can, from least to most, and returns how
// many. A window's all come from one tick. A bucket's are those minted within
// maxWait, so they may exceed its burst, and the grant's Wait is the last one's.
func Lease(s State, m *Meter, now, least, most, maxWait int64) (int64, Grant) {
	wait := s.Delay(m, now, least)
	if wait > maxWait {
		return 0, Grant{Wait: wait}
	}
	if m.unit == 0 {
		maxWait = wait
	} else {
		m = m.Stretched()
		m.lead = ceiling
		maxWait = max(maxWait, s.Delay(m, now, least)) // a cold token can outweigh the burst
	}
	n := least + int64(sort.Search(int(most-least), func(i int) bool {
		return s.Delay(m, now, least+int64(i)+1) > maxWait
	}))
	return n, s.Take(m, now, n, maxWait)
}

// Stretched returns a meter under which a call may cost more than the limit
// holds. Such a call waits until nothing is used, and leaves a debt.
func (m *Meter) Stretched() *Meter {
	wide := *m
	if m.limit > 0 {
		wide.maxCost = ceiling / coldFactor / max(1, m.unit)
	}
	return &wide
}
