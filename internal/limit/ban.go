package limit

import (
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ban"
	"github.com/weir-go/weir/internal/meter"
)

// localBans is a local limiter's place in its rule's list of bans.
type localBans struct {
	list *ban.List
	// resource is the key under a flow rule, whose bans outlast its limiters, and otherwise 0.
	resource uint64
}

func (b *localBans) key(c *Charge) uint64 {
	if b.resource != 0 {
		return b.resource
	}
	return c.Key.Hash()
}

func (b *localBans) left(c *Charge, now int64) int64 { return b.list.Left(b.key(c), now) }

func (b *localBans) lift(c *Charge, now int64) { b.list.Lift(b.key(c), now) }

func (b *localBans) usage(c *Charge, now int64, u meter.Usage) flow.Usage {
	return flow.Usage(u.WithBan(b.left(c, now)))
}

// corrected lifts a ban when a call is given back whole. The call was admitted before the
// ban began, so the key seemed over its limit only because of a call that does not count.
func (b *localBans) corrected(c *Charge, now, amount int64) {
	if amount == -c.Cost {
		b.lift(c, now)
	}
}

func (l *Plain) strike(c *Charge, now int64) int64 {
	return l.bans.list.Strike(l.bans.key(c), now, func() int64 { return l.Meter.Delay(now, c.Cost) })
}

func (l *Keyed) strike(c *Charge, now int64) int64 {
	return l.bans.list.Strike(l.bans.key(c), now, func() int64 { return l.Table.Delay(&c.Key, now, c.Cost) })
}

func (l *Cluster) strike(c *Charge, now int64) int64 { return l.resource.Strike(l.callOf(c), now) }

// strike bans the key of a refused call's ith limit, if that would have held the call up
// for longer than it may. It returns the wait, with any ban.
//
// It does not matter which rule the refusal names. A call that only its own deadline or
// a dependency's pause kept from waiting is not over its limit.
func (c *Call) strike(i int, wait int64) int64 {
	ch := &c.Charges[i]
	if !ch.Bound.Bans || wait <= c.maxWait(i) || wait == meter.Never || wait <= c.paused(c.Now) {
		return wait
	}
	return max(wait, ch.Bound.Limiter.strike(ch, c.Now))
}

// strikeShadow does for a shadow rule that would have refused what the rule would have done.
func (c *Call) strikeShadow(ch *Charge) {
	b := ch.Bound
	if !ch.Asked {
		b.Limiter.observe(ch, c.Now)
	}
	if c.noWait || max(ch.waitInStore(), b.Limiter.delay(ch, c.Now, 0)) > b.MaxWait {
		b.Limiter.strike(ch, c.Now)
	}
}

// refuseIfBanned is the first step of TakeLocal.
func (ch *Charge) refuseIfBanned(now, maxWait int64) (refused bool) {
	if ch.Bound.bans.left(ch, now) <= maxWait {
		return false
	}
	ch.Grant, ch.Held = meter.Grant{Wait: ch.Bound.Limiter.delay(ch, now, 0)}, false
	return true
}
