package limit

import (
	"context"
	"slices"

	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/queue"
)

// Call is one call's business with all its limits. It may be used again after Begin,
// and then allocates nothing unless it waits. It needs only its Host, and is not safe
// for concurrent use.
type Call struct {
	Host    *Host
	Charges []Charge
	// Now is the time, as of the last wait for a queue or a store.
	Now int64
	// Queued is how long the call waited in a queue.
	Queued int64
	// BeforeWait, if it is set, runs before the call first sleeps in a queue.
	BeforeWait func()
	// Slept says that it has.
	Slept bool
	// Resource names what is called, and Pauses is that resource's, or nil. Patient lets
	// the call wait whatever its rules' MaxWait. Begin leaves the three as they are.
	Resource string
	Pauses   *Pauses
	Patient  bool

	noWait bool
	since  meter.Moment // when it was charged
	remote []*fleet.Call
	budget fleet.Budget
	spare  int64 // for [queue.Limits]
}

// NewCall returns a call that has begun, for a caller that has no pooled record of its
// own. Recycle it once it holds no slot in a store.
func (h *Host) NewCall() *Call {
	c, ok := h.calls.Get().(*Call)
	if !ok {
		c = &Call{Host: h}
	}
	c.Begin(h.Clock.Now())
	return c
}

// Recycle ends the use of a call from NewCall. It gives nothing back.
func (c *Call) Recycle() { c.Host.calls.Put(c) }

// Begin starts a call that has no charges yet.
func (c *Call) Begin(now int64) {
	c.Charges, c.Now, c.Queued = c.Charges[:0], now, 0
	c.since = meter.Moment{Time: now, Resets: c.Host.resets.Load()}
}

// Pick is what a call says about which of a rule's limits it has.
type Pick struct {
	Plan   string
	Passed keytable.Passed
}

// Add gives the call a limit, unless the rule skips it. Shadow rules come last.
func (c *Call) Add(b *Bound, rule int, value string, pick Pick, cost int64) {
	if b.SkipMissing && value == "" {
		return
	}
	ch := c.add(b, rule, value, pick, cost)
	if b.Keyed.Table != nil {
		b.Keyed.Table.HashKey(&ch.Key, b.Keyed.Scope)
	}
	c.dropLastIfRepeated()
}

// AddValues is Add for a limit whose key has several params. It allocates nothing.
func (c *Call) AddValues(b *Bound, rule int, values []string, pick Pick, cost int64) {
	if b.SkipMissing && slices.Contains(values, "") {
		return
	}
	key := &c.add(b, rule, "", pick, cost).Key
	key.SetValues(values)
	if b.Keyed.Table != nil {
		b.Keyed.Table.HashKey(key, b.Keyed.Scope)
	}
}

func (c *Call) add(b *Bound, rule int, value string, pick Pick, cost int64) *Charge {
	c.Charges = slices.Grow(c.Charges, 1)
	ch := c.Next(b, rule)
	ch.Key.Value, ch.Key.Plan, ch.Key.Passed = value, pick.Plan, pick.Passed
	if !b.PerCall {
		ch.Cost = cost
	}
	return ch
}

// dropLastIfRepeated charges a key once, though two values have it, as two addresses
// of one IPv6 network do.
func (c *Call) dropLastIfRepeated() {
	n := len(c.Charges) - 1
	for i := n - 1; i >= 0 && c.Charges[i].Bound == c.Charges[n].Bound; i-- {
		if l := c.Charges[n].Bound.Limiter; l.queueID(&c.Charges[i]) == l.queueID(&c.Charges[n]) {
			c.Charges = c.Charges[:n]
			return
		}
	}
}

// Next is the part of Add that the compiler can inline. It adds a charge of cost 1,
// with its key still to be set. Charges must have the capacity.
func (c *Call) Next(b *Bound, rule int) *Charge {
	n := len(c.Charges)
	c.Charges = c.Charges[:n+1]
	ch := &c.Charges[n]
	ch.Bound, ch.Rule, ch.Cost, ch.Held, ch.Asked = b, rule, 1, false, false
	return ch
}

// take charges all the limits or none. It waits only for the store.
func (c *Call) take(ctx context.Context, t queue.Turn) queue.Answer {
	c.since = meter.Moment{Time: t.At, Resets: c.Host.resets.Load()}
	var remote queue.Answer
	for _, stage := range c.order(t) {
		var a queue.Answer
		if stage == store {
			remote = c.takeRemote(ctx, &t)
			a = remote
		} else {
			a = c.takeLocal(t.At, stage == localSlots)
		}
		if a.Refused {
			c.Refund()
			return a
		}
	}
	return remote
}

// stage is a part of a call's limits that are taken together.
type stage uint8

const (
	localRates stage = iota
	localSlots
	store
)

// order says when to ask the store. What is charged before is held for a round trip,
// though the store may refuse. So a new call holds no slot meanwhile, and one that its
// own key may refuse holds no tokens that other keys need.
func (c *Call) order(t queue.Turn) [3]stage {
	if t.HandOn != nil {
		return [...]stage{localRates, localSlots, store}
	}
	for i := range c.enforced() {
		if b := c.Charges[i].Bound; b.Remote && b.HasKeys {
			return [...]stage{store, localRates, localSlots}
		}
	}
	return [...]stage{localRates, store, localSlots}
}

// takeLocal takes the enforced local limits: either the slots or the rates.
func (c *Call) takeLocal(at int64, slots bool) queue.Answer {
	for i := range c.enforced() {
		ch := &c.Charges[i]
		if ch.Bound.Remote || ch.Bound.Slots != slots {
			continue
		}
		ch.TakeLocal(at, 0)
		if !ch.Held {
			return queue.Answer{Refused: true, Limit: i, Wait: ch.Grant.Wait}
		}
	}
	return queue.Answer{}
}

// TakeLocal charges one local limit, with no regard for its queue. Only a shadow rule
// has a maxWait: no call waits for it, so it is charged ahead as if they did.
func (ch *Charge) TakeLocal(now, maxWait int64) {
	if ch.Bound.Bans && ch.refuseIfBanned(now, maxWait) {
		return
	}
	if b := ch.Bound; b.Plain != nil {
		ch.Granted(b.Plain.Take(now, ch.Cost, maxWait))
	} else {
		ch.Granted(b.Keyed.Table.Take(&ch.Key, now, ch.Cost, maxWait))
	}
}

// Granted records a local limit's answer.
func (ch *Charge) Granted(g meter.Grant) { ch.Grant, ch.Held, ch.Asked = g, g.OK(), true }

// Refund gives back all that the call was charged.
func (c *Call) Refund() {
	for i := range c.Charges {
		if ch := &c.Charges[i]; ch.Held && !ch.Bound.Slots && !ch.Bound.Remote {
			// Others may have spent what refilled since the call read the clock.
			c.correct(ch, c.Host.Clock.Now(), -ch.Cost)
		}
	}
	c.release(true)
}

// ReleaseSlots gives back the call's concurrency slots.
func (c *Call) ReleaseSlots() { c.release(false) }

func (c *Call) release(remoteRates bool) {
	c.remote = c.remote[:0]
	for i := range c.Charges {
		switch ch := &c.Charges[i]; {
		case !ch.Held:
		case ch.Bound.Remote && (ch.Bound.Slots || remoteRates):
			c.remote = append(c.remote, ch.cluster)
		case ch.Bound.Slots:
			ch.Held = false
			c.Host.release(ch.Bound, &ch.Key)
		}
	}
	if len(c.remote) > 0 {
		c.releaseRemote()
	}
}

// Release gives back one slot of a local limit, if the key with this value has one out.
func (h *Host) Release(b *Bound, value string) {
	key := keytable.Key{Value: value}
	if b.Keyed.Table != nil {
		b.Keyed.Table.HashKey(&key, b.Keyed.Scope)
	}
	h.release(b, &key)
}

func (h *Host) release(b *Bound, key *keytable.Key) {
	if b.Keyed.Table != nil {
		b.Keyed.Table.Release(key)
		h.Room.Wake(key.Hash())
	} else {
		h.ReleasePlain(b)
	}
}

// ReleasePlain is Release for a limit without keys.
func (h *Host) ReleasePlain(b *Bound) {
	b.Plain.Release()
	if !h.Room.Empty() {
		h.Room.Wake(b.Limiter.queueID(nil))
	}
}

// Settle corrects the cost of a call that went ahead to one of at least 0. It leaves
// slots and PerCall rules as they are.
func (c *Call) Settle(actual int64) {
	now := c.Host.Clock.Now()
	for i := range c.Charges {
		if ch := &c.Charges[i]; ch.Held && !ch.Bound.PerCall {
			c.correct(ch, now, actual-ch.Cost)
		}
	}
}

func (c *Call) correct(ch *Charge, now, amount int64) {
	if amount == 0 {
		return
	}
	ch.Held = false
	ch.Bound.Limiter.correct(ch, c.since, now, amount)
	if amount < 0 {
		c.Host.wake(ch.Bound.Limiter, ch)
	}
}
