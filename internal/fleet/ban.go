package fleet

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/ban"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/meter"
)

// A ban is a second limit on the key: a leaky bucket that lets out one token a
// microsecond. Every call takes 0 from it, which passes unless it is in debt. A ban takes
// a token for each microsecond of its length, which fits only if there is no ban already.
//
// So a store needs to know nothing of bans, and they are linked to the call's other ops,
// followed by the share, written back and restored as any use is. The limit and the
// suffix are part of the stored format.
const (
	// Where an int has 32 bits, a token must be longer for the longest ban to fit.
	banToken  = max(time.Microsecond, flow.MaxBan/time.Duration(flow.MaxLimit-2)+1)
	banTokens = int(flow.MaxBan/banToken) + 2
)

var banSuffix = ":ban" + strconv.Itoa(strconv.IntSize)

// updateBans gives a rule with BanFor the limiter for its bans.
func (l *Limiter) updateBans(t *terms) {
	r := &t.rule
	if r.BanFor == 0 {
		return
	}
	bans := hotspot.Rule{Spec: flow.Spec{
		Algorithm: flow.LeakyBucket, Limit: banTokens, Per: time.Duration(banTokens) * banToken,
		Cluster: r.Cluster, OnStoreFailure: r.OnStoreFailure,
	}}
	bans.MaxKeys = new(max(field.Or(r.MaxKeys, hotspot.DefaultMaxKeys), ban.MinRoom))
	if old := l.bans.Load(); old != nil {
		old.limiter.Update(bans)
		return
	}
	l.bans.Store(l.node.newLimiter(bans, true).Resource(""))
}

// liftBans ends the bans that this instance has seen, so that they do not come back with
// BanFor. A store cannot list them, but each is known to the instance that started it.
func (l *Limiter) liftBans() {
	n := l.node
	resets := l.bans.Load().limiter.ledger.Drain(n.Now())
	n.mu.Lock()
	n.lifts = append(n.lifts, resets...)
	n.mu.Unlock()
	signal(n.beatNow)
}

// Bans counts those that this instance has started.
func (l *Limiter) Bans() uint64 { return l.bansStarted.Load() }

// banCall readies the part of a resolved call that is about its ban. It returns nil under
// a rule that has none.
func (c *Call) banCall() *Call {
	if c.target.terms.rule.BanFor == 0 {
		return nil
	}
	if c.ban == nil {
		c.ban = new(Call)
	}
	r := c.Resource.limiter.bans.Load()
	*c.ban = Call{Resource: r, banOf: c, MaxWait: c.MaxWait, Waiting: c.Waiting, Shadow: c.Shadow, Budget: c.Budget}
	r.resolve(c.ban)
	return c.ban
}

// withBans returns the calls, and after them the parts that are about their bans.
func withBans(calls []*Call) []*Call {
	all := slices.Clip(calls)
	for _, c := range calls {
		if b := c.banCall(); b != nil {
			all = append(all, b)
		}
	}
	return all
}

// heedBan makes one answer of a call's and its ban's.
func (c *Call) heedBan(now int64) {
	b := c.ban
	if c.target.terms.rule.BanFor == 0 || b.source == undecided {
		return
	}
	if b.held {
		c.wait, c.clearOfBan = max(c.wait, b.wait), true
		return
	}
	c.Resource.Release(c, now)
	c.source, c.wait, c.banned = b.source, max(c.wait, b.wait), b.source != fromPolicy
	if c.banned {
		c.usage = withBan(c.usage, b.wait)
	}
}

func withBan(u flow.Usage, left int64) flow.Usage { return flow.Usage(meter.Usage(u).WithBan(left)) }

// banDelay returns what is left of a resolved call's ban, as far as the share knows.
func (c *Call) banDelay(now int64) int64 {
	b := c.banCall()
	if b == nil {
		return 0
	}
	return int64(b.Resource.local(b.op(driver.Read), now).Wait)
}

// appendBanOp appends a Read or a Reset of a resolved call's ban, if its rule has bans.
func (c *Call) appendBanOp(ops []driver.Op, verb driver.Verb) []driver.Op {
	if b := c.banCall(); b != nil {
		return append(ops, b.op(verb))
	}
	return ops
}

// liftInShare ends a resolved call's ban on this instance.
func (c *Call) liftInShare(now int64) {
	if b := c.banCall(); b != nil {
		b.Resource.local(b.op(driver.Reset), now)
		b.Resource.noteUnsynced(b, now, -flow.MaxLimit)
	}
}

// Strike bans the key of a refused call, if its own limit has no room. It never lengthens
// a ban, and returns what is left of one. It waits for the store, so that the key's next
// call is refused on any instance.
func (r *Resource) Strike(c *Call, now int64) (left int64) {
	r.resolve(c)
	t := c.target.terms
	if c.banned || c.source == fromPolicy || t.rule.BanFor == 0 {
		return int64(c.usage.Banned)
	}
	byShare := c.source == fromShare || !r.node.up()
	wait := c.wait
	if c.source == undecided || wait == 0 {
		wait = r.ownDelay(c, now, byShare)
	}
	if !ban.IsOver(wait) {
		return 0
	}
	b, length := c.banCall(), (t.rule.BanFor+banToken-1)/banToken*banToken
	// A leaky bucket lets the next call go when one token is left.
	b.Cost, b.MaxWait, b.Waiting = int64(length/banToken)+1, int64(banToken), false
	if byShare {
		r.banOnShare(b, now)
	} else if !r.banInStore(c, now, c.Arrived+wait) {
		return 0
	}
	left = b.wait
	if b.held {
		left = int64(length)
		r.limiter.bansStarted.Add(1)
	}
	c.usage = withBan(c.usage, left)
	return left
}

// ownDelay is for a call that was refused without its limit being taken.
func (r *Resource) ownDelay(c *Call, now int64, byShare bool) int64 {
	op := c.op(driver.Take)
	op.Cost = c.Cost
	if byShare {
		return int64(r.onShare(op, now, true).Wait)
	}
	op.Verb = driver.Read
	return r.longestWait(context.Background(), c, op)
}

// banOnShare bans a key on this instance. One that has used up only a part of the limit may
// be within the whole, so then the ban is not written back, and ends with the outage.
func (r *Resource) banOnShare(b *Call, now int64) {
	result := b.Resource.local(b.takeOp(), now)
	b.decide(fromShare, &result)
	if share := r.limiter.share.Load(); result.OK && share.weight == share.total {
		b.Resource.noteUnsynced(b, now, b.Cost)
	}
}

// banInStore reports false if it has taken the ban back: a key that has room before it
// was due to has had a refund, which came too soon to find the ban and lift it.
func (r *Resource) banInStore(c *Call, now, due int64) (stands bool) {
	ctx, began := context.Background(), r.node.Now()
	takeFromStore(ctx, []*Call{c.ban})
	if c.ban.source != fromStore || !c.ban.held {
		return c.ban.source != fromPolicy
	}
	read := c.op(driver.Read)
	read.Cost = c.Cost
	request := r.node.ask(ctx, []driver.Op{read}, c.Budget, false)
	if result := request.result(0); result == nil || result.Wait > 0 || now+request.endedAt-began >= due {
		return true
	}
	c.liftInShare(now)
	r.node.ask(ctx, c.appendBanOp(nil, driver.Reset), c.Budget, false)
	return false
}
