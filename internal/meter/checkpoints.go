package meter

import "slices"

// maxCheckpoints bounds a [Checkpoints]. bucket.lua has the same.
const maxCheckpoints = 8

// refilling is a bucket, seen as charges that refill one after another.
type refilling interface {
	// end returns the reading of the meter's clock at which the last has refilled.
	end() int64
}

// Checkpoints keeps late refunds to a bucket exact. A refund moves the charges
// behind it forward, so they refill sooner than their marks say, and others
// may then spend that. A checkpoint says when all charges up to it have refilled.
//
// When it is full it drops the one that tells the least, and a refund may then
// return a little that had refilled. The zero value is ready. It is not safe for
// concurrent use.
type Checkpoints struct {
	by   *Meter
	list []checkpoint // ascending in both fields
}

type checkpoint struct {
	at  int64 // in the caller's order of grants and refunds
	end int64 // on the meter's clock
}

// Refund is [Account.Refund] for a bucket. The grant was made at one point of the
// caller's order and is refunded at another, and a checkpoint covers the grants up
// to its own point. The grant is known to have at least so many units left.
func (c *Checkpoints) Refund(bucket Account, m *Meter, now int64, g Grant, granted, at, least int64) (done bool) {
	if m.limit == 0 {
		return bucket.Refund(m, now, g)
	}
	c.rebase(m)
	minted := m.minted(now)
	left := mulDiv(max(0, g.mark-g.by.minted(now)), m.unit, g.by.unit)
	first := slices.IndexFunc(c.list, func(p checkpoint) bool { return p.at >= granted })
	if first >= 0 && c.list[first].end-minted < left {
		left = max(0, c.list[first].end-minted)
		g.span = min(g.span, max(least, mulDiv(left, g.by.unit, m.unit)))
	}
	paid := mulDiv(max(0, min(g.span, g.mark-g.by.minted(now))), m.unit, g.by.unit)
	if paid == 0 {
		return true
	}
	if !bucket.Refund(m, now, g) {
		return false
	}
	for i := first; i >= 0 && i < len(c.list); i++ {
		c.list[i].end -= paid
	}
	if end := bucket.(refilling).end(); end > minted+max(0, left-paid) {
		c.list = append(c.list, checkpoint{at, end})
	}
	c.trim(minted)
	return true
}

func (c *Checkpoints) rebase(m *Meter) {
	for i := 0; c.by != m && i < len(c.list); i++ {
		c.list[i].end = m.minted(c.by.timeOf(max(0, c.list[i].end)))
	}
	c.by = m
}

func (c *Checkpoints) trim(minted int64) {
	// One that a later one implies tells nothing.
	for i := len(c.list) - 2; i >= 0; i-- {
		if next := &c.list[i+1]; next.end <= max(minted, c.list[i].end) {
			next.at = max(next.at, c.list[i].at)
			c.list = slices.Delete(c.list, i, i+1)
		}
	}
	if len(c.list) <= maxCheckpoints {
		return
	}
	gap := func(i int) int64 { return c.list[i+1].end - c.list[i].end }
	least := 0
	for i := range len(c.list) - 1 {
		if gap(i) < gap(least) {
			least = i
		}
	}
	c.list = slices.Delete(c.list, least, least+1)
}
