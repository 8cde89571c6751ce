package fleet

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ledger"
)

const (
	// A lease is sized to the demand of one horizon, and reaches that far into
	// the future, so that a small burst does not mean small leases.
	leaseHorizon = int64(200 * time.Millisecond)
	// leaseLife is how long a grant lasts once it is all minted.
	leaseLife = 3 * leaseHorizon
	// With fewer calls than this in a horizon, each goes to the store, and no
	// token is held that another instance may need.
	leaseCalls = 8
	// While others' leases keep a bucket in debt, an instance gets nothing unless
	// it leases too. Then this many horizons count, and a tenth of the calls will do.
	contendedHorizons = 10
	// Others may spend the leases that a call waits for. It then asks for itself.
	mostLeaseWaits = 4
	// Calls are too coarse to lease for when they cost more than coarseCost on
	// average, and an instance's part of a horizon holds fewer than coarseCalls.
	coarseCost, coarseCalls = 1.5, 4
	// A window's horizon is at most this fraction of its period.
	windowFraction = 4
	// Near a window's end, a lease is this multiple of what the rest of it needs.
	windowEndMargin = 1.25
	// After a short grant the store is left alone for this share of a horizon, and
	// a random part of quietJitter more.
	quietShare, quietJitter = 0.6, 0.3
)

// lease is a resource's tokens under Leased.
type lease struct {
	*Resource
	cache atomic.Pointer[tokenCache]

	mu      sync.Mutex
	current *target
	horizon int64
	grantList
	demand, longDemand demand
	tightUntil         int64 // the store has lately had too little
	contendedUntil     int64
	request            *leaseRequest // the one that is out
	// After a short grant the store has nothing before nextAt, and is not asked
	// before quietUntil.
	nextAt, quietUntil int64
	usage              flow.Usage // the store's, at usageAt
	usageAt            int64
	spent              int64 // since usageAt
	expiry             *time.Timer
}

type leaseRequest struct {
	pending
	reply
	failed bool // set before done is closed
}

// usable reports whether the instance may spend and fetch grants.
func (l *lease) usable(now int64) bool { return l.node.up() && !l.node.distrusts(now) }

// active reports whether a call is likely to be decided without the store.
func (l *lease) active(now int64) bool {
	if l.cache.Load() != nil {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.left > 0 || l.request != nil || now < l.quietUntil
}

// take decides a call from the grants, or leaves it undecided, for the store.
func (l *lease) take(ctx context.Context, c *Call, now int64) {
	if l.usable(now) && l.cache.Load().take(c, now) {
		return
	}
	budget := c.budget()
	if budget == nil {
		budget = new(Budget) // others may spend each lease that this call waits for
	}
	l.lock()
	defer l.mu.Unlock()
	if c.target != l.current {
		l.adopt(c)
	}
	l.demand.add(now, l.horizon, c.Cost)
	if now < l.contendedUntil {
		l.longDemand.add(now, contendedHorizons*leaseHorizon, c.Cost)
	}
	for waits := 0; l.usable(now); waits++ {
		if l.tryGrants(c, now) || l.request == nil || waits == mostLeaseWaits {
			return
		}
		answered := l.awaitRequest(ctx, budget)
		c.waited, now = true, l.node.Now()
		if ctx.Err() != nil {
			c.source = fromLease
			return
		}
		if !answered {
			l.switchToShare(now)
			l.takeLocally(c, now)
			return
		}
	}
	l.switchToShare(now)
}

// tryGrants needs the lock. It reports whether it has decided the call.
func (l *lease) tryGrants(c *Call, now int64) bool {
	if len(l.grants) > 0 && l.grants[0].expires <= now {
		l.drop(now, l.refundGrant)
	}
	wait, covered := l.spendOn(c, now)
	l.prefetch(now, covered)
	if c.held {
		l.fillCache(c.grant, now)
		return true
	}
	if !covered {
		if l.request != nil || now >= l.quietUntil || l.coarse(now) {
			return false
		}
		wait = l.shortFor(c.Cost, now)
		if wait <= c.MaxWait {
			return false
		}
	}
	c.source, c.wait = fromLease, wait
	return true
}

// spendOn admits a call if the grants cover it in time.
func (l *lease) spendOn(c *Call, now int64) (wait int64, covered bool) {
	first, due, covered := l.cover(c.Cost, now)
	if covered && due-now <= c.MaxWait {
		c.grant, _ = l.spend(first, c.Cost)
		c.source, c.held, c.wait = fromLease, true, due-now
		l.spent += c.Cost
	}
	return due - now, covered
}

// awaitRequest lets go of the lock until the request that is out has been answered.
func (l *lease) awaitRequest(ctx context.Context, budget *Budget) (answered bool) {
	request := l.request
	l.mu.Unlock()
	defer l.lock()
	request.hurry()
	return l.node.await(ctx, &request.reply, l.node.Now(), l.node.timeout(), budget) && !request.failed
}

// afterRefusal is for a call that the store has refused. The tokens that it lacked
// may have gone to a lease of this instance meanwhile.
func (l *lease) afterRefusal(ctx context.Context, c *Call) {
	l.lock()
	defer l.mu.Unlock()
	if c.target != l.current {
		return
	}
	now := l.node.Now()
	l.noteDebt(c.usage, now)
	l.tightUntil = now + contendedHorizons*leaseHorizon
	if l.request != nil && l.left < c.Cost {
		l.awaitRequest(ctx, c.budget())
		now = l.node.Now()
	}
	if c.target == l.current && ctx.Err() == nil {
		l.drop(now, l.refundGrant)
		l.spendOn(c, now)
	}
}

func (l *lease) noteDebt(usage flow.Usage, now int64) {
	if l.current.limit.IsBucket() && usage.Used > l.current.limit.Capacity {
		l.contendedUntil = now + contendedHorizons*leaseHorizon
	}
}

// coarse reports whether calls cost so much of a scarce limit that leases would
// leave each instance with a part of one, to expire unspent.
func (l *lease) coarse(now int64) bool {
	if now >= l.tightUntil {
		return false
	}
	calls, tokens := l.demand.recent(now, l.horizon)
	each := ledger.Rate(l.current.limit) * float64(leaseHorizon) / float64(l.limiter.share.Load().size)
	return tokens > calls*max(coarseCost, each/coarseCalls)
}

// busy reports whether the calls are enough to lease for.
func (l *lease) busy(calls float64, now int64) bool {
	if calls >= max(leaseCalls/2+1, leaseCalls*float64(l.horizon)/float64(leaseHorizon)) {
		return true
	}
	calls, _ = l.longDemand.recent(now, contendedHorizons*leaseHorizon)
	return now < l.contendedUntil && calls >= leaseCalls
}

// adopt moves to the latest rule, which a call may be too old to have.
func (l *lease) adopt(c *Call) {
	l.resolve(c)
	if l.current == nil || l.current.key != c.target.key || l.current.limit != c.target.limit {
		l.drop(math.MaxInt64, l.refundGrant)
		l.quietUntil, l.request, l.horizon = 0, nil, leaseHorizon
	}
	l.current = c.target
	if !l.current.limit.IsBucket() {
		// What is left at a window's end is lost.
		l.horizon = min(leaseHorizon, max(int64(l.current.limit.Per)/windowFraction, int64(time.Millisecond)))
	}
}

// switchToShare drops the grants at the start of an outage, and charges the share with
// what they paid for.
func (l *lease) switchToShare(now int64) {
	l.drop(math.MaxInt64, l.refundGrant)
	if l.spent > 0 {
		l.local(driver.Op{Verb: driver.Charge, Key: l.current.key, Limit: l.current.limit, Cost: min(l.spent, flow.MaxLimit)}, now)
	}
	l.spent, l.quietUntil = 0, 0
}

// shortFor returns the least wait of a call that the grants do not cover.
func (l *lease) shortFor(cost, now int64) int64 {
	more := float64(max(0, cost-l.left-1)) * l.current.interval()
	return max(l.quietUntil, l.nextAt+int64(min(more, float64(flow.MaxWait)))) - now
}

func (t *target) interval() float64 {
	if !t.limit.IsBucket() {
		return 0
	}
	return 1 / ledger.Rate(t.limit)
}

// prefetch asks for a lease when the grants are down to half a horizon's demand.
func (l *lease) prefetch(now int64, covered bool) {
	if l.request != nil || now < l.quietUntil {
		return
	}
	calls, tokens := l.demand.recent(now, l.horizon)
	if covered && float64(l.left) >= tokens/2 || tokens < 1 || !l.busy(calls, now) || l.coarse(now) {
		return
	}
	if toEnd := l.usageAt + int64(l.usage.Reset) - now; covered && !l.current.limit.IsBucket() && toEnd > 0 && toEnd < 2*l.horizon {
		// Ask only for what this window still needs, and a margin.
		tokens = min(tokens, windowEndMargin*tokens*float64(toEnd)/float64(l.horizon)-float64(l.left))
		if tokens < max(1, float64(l.left)) {
			return
		}
	}
	op := driver.Op{
		Verb: driver.Lease, Key: l.current.key, Limit: l.current.limit,
		Cost: 1, Most: int64(min(tokens, flow.MaxLimit)), Patience: time.Duration(l.horizon),
	}
	sentAt := l.node.Now()
	l.request = &leaseRequest{pending: l.node.post(op), reply: newReply()}
	go l.receive(l.request, l.current, op.Most, sentAt)
}

// receive stores a lease. It dates the start of a grant from the reply and the end
// from the request, so that the time on the wire never lengthens one.
func (l *lease) receive(request *leaseRequest, t *target, most, sentAt int64) {
	defer func() { request.deliver(l.node.Now()) }()
	result := request.wait()
	l.lock()
	defer l.mu.Unlock()
	now, wanted := l.node.Now(), l.request == request
	if wanted {
		l.request = nil
	}
	request.failed = result == nil
	if request.failed {
		return
	}
	got := &grant{
		target: t, ticket: result.Ticket, size: result.Granted, left: result.Granted,
		interval: t.interval(), expires: sentAt + int64(result.Wait) + leaseLife,
	}
	if !wanted {
		l.refundGrant(got)
		return
	}
	// The jitter keeps one instance from always asking just after another.
	gap := int64(float64(l.horizon) * (quietShare + quietJitter*rand.Float64()))
	l.nextAt = now + int64(result.Wait)
	if result.OK {
		if result.Wait > 0 {
			got.ready = l.nextAt
		}
		l.nextAt += int64(got.interval)
		if got.interval == 0 {
			l.nextAt = sentAt + int64(result.Usage.Reset)
			got.expires = min(got.expires, l.nextAt)
		}
		l.add(got, now)
	}
	if got.size < most {
		l.tightUntil = now + contendedHorizons*leaseHorizon
		l.quietUntil = now + gap
		if got.interval == 0 {
			l.quietUntil = min(l.quietUntil, l.nextAt)
		}
	}
	l.usage, l.usageAt, l.spent = result.Usage, now, 0
	l.noteDebt(result.Usage, now)
	l.followAndRestore(now, t, ledger.Reply{Result: result, Charged: got.size, SentAt: sentAt}, l.credited(result.Usage, now))
}

func (l *lease) add(got *grant, now int64) {
	l.grants, l.left = append(l.grants, got), l.left+got.left
	if l.expiry == nil {
		l.expiry = time.AfterFunc(time.Duration(got.expires-now), l.expire)
		track(&l.node.mu, l.node.leases, l, true)
	}
}

// expire gives back what a resource that has gone quiet did not spend.
func (l *lease) expire() {
	l.lock()
	defer l.mu.Unlock()
	now := l.node.Now()
	l.drop(now, l.refundGrant)
	if len(l.grants) > 0 {
		l.expiry.Reset(time.Duration(l.grants[0].expires - now))
		return
	}
	l.expiry = nil
	track(&l.node.mu, l.node.leases, l, false)
}

func (l *lease) refundGrant(unspent *grant) {
	if t := unspent.target; unspent.left > 0 {
		l.node.post(driver.Op{Verb: driver.Refund, Key: t.key, Limit: t.limit, Ticket: unspent.part(unspent.left)})
	}
}

func (l *lease) giveBack() {
	l.lock()
	defer l.mu.Unlock()
	l.drop(math.MaxInt64, l.refundGrant)
}

// forget is for a reset, after which the grants would come on top of the limit.
func (l *lease) forget() {
	l.lock()
	defer l.mu.Unlock()
	l.drop(math.MaxInt64, func(*grant) {})
	l.request, l.quietUntil, l.spent = nil, 0, 0
}

// correct settles what it can with the grants, and returns the rest.
func (l *lease) correct(c *Call, now, amount int64) int64 {
	l.lock()
	defer l.mu.Unlock()
	if amount > 0 {
		l.drop(now, l.refundGrant)
		_, unpaid := l.spend(0, amount)
		l.spent += amount - unpaid
		if unpaid > 0 {
			l.drop(math.MaxInt64, l.refundGrant) // even a free call waits out a debt
		}
		return unpaid
	}
	if slices.Contains(l.grants, c.grant) {
		c.grant.left, l.left, l.spent = c.grant.left-amount, l.left-amount, max(0, l.spent+amount)
		return 0
	}
	c.ticket, l.quietUntil = c.grant.part(c.Cost), 0
	return amount
}

// knowsUsage is false for a quiet resource, whose calls each go to the store.
func (l *lease) knowsUsage(now int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return now-l.usageAt < leaseLife
}

func (l *lease) quota(now int64) flow.Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	usage := l.credited(l.usage, now)
	age := time.Duration(now - l.usageAt)
	usage.Reset, usage.Refill = max(0, usage.Reset-age), max(0, usage.Refill-age)
	return usage
}

func (l *lease) credit(usage flow.Usage, now int64) flow.Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.credited(usage, now)
}

// credited counts the grants as not yet used.
func (l *lease) credited(usage flow.Usage, now int64) flow.Usage {
	if l.current != nil {
		usage.Used = int(max(0, int64(usage.Used)-l.left-l.cached()))
		usage.Remaining = int(min(int64(usage.Remaining)+l.minted(now)+l.cached(), int64(l.current.limit.Capacity)))
	}
	return usage
}
