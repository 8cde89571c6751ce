package fleet

import (
	"errors"
	"math"
	"sync/atomic"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ledger"
)

// distrustBeats is how long a store that has lost keys is not trusted alone.
const distrustBeats = 3

var errForgetful = errors.New("cluster: the store is losing keys, as Redis does when it evicts at maxmemory")

// losses is what a node knows of its store's memory. The zero value is ready.
type losses struct {
	keys atomic.Uint64
	// Until distrustUntil, a call needs its share's consent as well as the store's.
	distrustUntil atomic.Int64
	// explainedAt is when the store last came back or lost its roster. That keys from
	// before are gone is no news, though each is found only when it is next used.
	explainedAt atomic.Int64
	// The first release deletes a key to reset it, which looks like a loss. So what was
	// seen before trustFrom, while one may have run, does not count.
	trustFrom atomic.Int64
}

func (l *losses) noteFleet(fleet *driver.Fleet, now int64) {
	if len(fleet.Groups) == 0 {
		l.trustFrom.Store(math.MaxInt64)
	} else {
		l.trustFrom.CompareAndSwap(math.MaxInt64, now)
	}
}

func (n *Node) distrusts(now int64) bool { return now < n.losses.distrustUntil.Load() }

// distrust reports a store that is losing keys as down, though calls still reach it.
func (n *Node) distrust(now int64) {
	n.health.Lock()
	defer n.health.Unlock()
	n.losses.distrustUntil.Store(now + distrustBeats*int64(n.Heartbeat))
	if n.outage == nil {
		n.setOutage(errForgetful)
	}
}

// reviewTrust ends the outage of a store that has stopped losing keys.
func (n *Node) reviewTrust() {
	n.health.Lock()
	defer n.health.Unlock()
	if errors.Is(n.outage, errForgetful) && !n.distrusts(n.Now()) {
		n.setOutage(nil)
	}
}

// follow keeps the share in step with a reply, and returns any use that the store
// has forgotten. Fleet is the usage, less any tokens that the instance has leased.
func (r *Resource) follow(now int64, t *target, reply ledger.Reply, fleet flow.Usage) ledger.Loss {
	if !t.terms.tracked() {
		return ledger.Loss{}
	}
	n, share := r.node, r.limiter.share.Load()
	part := share.of(t.limit)
	reply.Whole = &t.limit
	loss := r.limiter.ledger.Follow(now, t.key, part, &reply, ledger.Following{
		Used: share.usedOf(part, t.limit, fleet), Frozen: n.distrusts(now), TrustFrom: n.losses.trustFrom.Load(),
	})
	if loss.Used > 0 {
		n.losses.keys.Add(1)
		if loss.SeenAt > n.losses.explainedAt.Load() {
			n.distrust(now)
		}
	}
	return loss
}

func restoreOp(t *target, loss ledger.Loss, charged int64) driver.Op {
	return driver.Op{Verb: driver.Restore, Key: t.key, Limit: t.limit, Cost: min(loss.Used+charged, flow.MaxLimit), TTL: loss.TTL}
}

// acceptRate takes in the store's answer to a take. If the store has lost this key,
// or is losing others, the share must admit the call too.
func (r *Resource) acceptRate(c *Call, op *driver.Op, result *driver.Result, sentAt, now int64) {
	reply := ledger.Reply{Result: result, SentAt: sentAt}
	if result.OK {
		reply.Charged = c.Cost
	}
	loss := r.follow(now, c.target, reply, result.Usage)
	var repairs []driver.Op
	if result.OK && c.target.terms.tracked() && (loss.Used > 0 || r.node.distrusts(now)) {
		r.node.fallbacks.Add(1)
		own := r.local(*op, now)
		if own.OK {
			c.shareTicket, c.wait, c.usage = own.Ticket, max(c.wait, int64(own.Wait)), own.Usage
		} else {
			repairs, reply.Charged = append(repairs, c.refundOp(c.ticket, c.Cost)), 0
			c.decide(fromShare, &own)
		}
	}
	if loss.Used > 0 {
		r.limiter.ledger.NoteAdmitted(now, op.Key, op.Limit, reply.Charged)
		repairs = append(repairs, restoreOp(c.target, loss, reply.Charged))
	}
	if len(repairs) > 0 {
		r.node.post(repairs...)
	}
}

// followAndRestore is for a reply that decides no call.
func (r *Resource) followAndRestore(now int64, t *target, reply ledger.Reply, fleet flow.Usage) {
	if loss := r.follow(now, t, reply, fleet); loss.Used > 0 {
		r.limiter.ledger.NoteAdmitted(now, t.key, t.limit, reply.Charged)
		r.node.post(restoreOp(t, loss, reply.Charged))
	}
}
