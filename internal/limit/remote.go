package limit

import (
	"context"
	"math"
	"time"

	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/queue"
)

// A waiter may charge a cluster rate this long before its turn. Each round trip and
// each late timer would otherwise be time in which a paced limit admits nothing.
const (
	lookaheadTrips = 2
	lookaheadSlack = int64(5 * time.Millisecond)
)

func (c *Call) beginRemote() {
	c.budget = fleet.Budget{}
	for i := range c.Charges {
		if ch := &c.Charges[i]; ch.Bound.Remote {
			call := ch.Bound.Limiter.(*Cluster).callOf(ch)
			call.Clear()
			call.Budget, call.Shadow, call.Waiting, call.Arrived = &c.budget, ch.Bound.Shadow, false, c.Now
		}
	}
}

// lookahead returns 0 unless the call may wait for a cluster rule. A calendar charges no
// call ahead, so one that asked early would only ask again and again.
func (c *Call) lookahead() (ahead int64) {
	for i := range c.enforced() {
		switch ch := &c.Charges[i]; {
		case !ch.Bound.Remote || c.maxWait(i) == 0:
		case ch.Bound.Calendar:
			return 0
		case ahead == 0:
			ahead = lookaheadSlack + lookaheadTrips*ch.cluster.Resource.RoundTrip()
		}
	}
	return ahead
}

// takeRemote takes all the cluster rules or none, in one round trip. If that takes
// time, it moves the turn on.
func (c *Call) takeRemote(ctx context.Context, t *queue.Turn) queue.Answer {
	c.remote = c.remote[:0]
	for i := range c.Charges {
		ch := &c.Charges[i]
		switch {
		case !ch.Bound.Remote:
			continue
		case ch.Bound.Shadow:
			ch.cluster.MaxWait = c.wouldWait(ctx, ch)
		default:
			ch.cluster.MaxWait = min(t.Lookahead, c.maxWait(i))
			ch.cluster.Waiting = ch.cluster.Waiting || t.First && c.maxWait(i) > 0
		}
		c.remote = append(c.remote, ch.cluster)
	}
	if len(c.remote) == 0 {
		return queue.Answer{}
	}
	if t.HandOn != nil {
		t.HandOn()
	}
	if c.Slept {
		c.Now = c.Host.Clock.Now()
	}
	ok := fleet.TakeAll(ctx, c.remote, c.Now)
	for i := range c.Charges {
		if ch := &c.Charges[i]; ch.Bound.Remote {
			ch.Held, ch.Asked = ch.cluster.Held(), true
			if ch.cluster.Waited() {
				c.Now = c.Host.Clock.Now()
				t.At = c.Now
			}
		}
	}
	if !ok {
		return c.remoteRefusal(ctx)
	}
	return c.remoteGrant(t.Lookahead)
}

// lookInStore refuses a call that is about to queue for other limits, if a cluster rate
// would refuse it at the end. Otherwise a client that has spent its quota could fill
// the queue.
func (c *Call) lookInStore(ctx context.Context) queue.Answer {
	for i := range c.enforced() {
		ch := &c.Charges[i]
		if !ch.Bound.Remote || ch.Bound.Slots || c.maxWait(i) > 0 || ch.Asked || c.noWait {
			continue
		}
		if wait := ch.cluster.Resource.DelayInStore(ctx, ch.cluster, c.Now); wait > 0 {
			return queue.Answer{Refused: true, Limit: i, Wait: wait, Final: true}
		}
	}
	return queue.Answer{}
}

// remoteRefusal names the cluster rule with the longest wait.
func (c *Call) remoteRefusal(ctx context.Context) queue.Answer {
	a := queue.Answer{Refused: true, Wait: -1, Final: ctx.Err() != nil}
	for i := range c.Charges {
		ch := &c.Charges[i]
		if !ch.Bound.Remote {
			continue
		}
		if ch.cluster.Wait() > a.Wait && (!ch.Bound.Shadow || a.Wait < 0) {
			a.Limit, a.Wait = i, ch.cluster.Wait()
		}
		// The call would otherwise ask again and again for a rule that lets none wait.
		a.Final = a.Final || !ch.Bound.Shadow && (ch.cluster.Unavailable() || ch.cluster.Wait() > c.maxWait(i))
	}
	a.Wait = max(1, a.Wait)
	return a
}

func (c *Call) remoteGrant(lookahead int64) (a queue.Answer) {
	if lookahead == 0 {
		c.spare = 0
		return a
	}
	c.spare = math.MaxInt64
	for i := range c.enforced() {
		ch := &c.Charges[i]
		if !ch.Bound.Remote {
			continue
		}
		a.Wait = max(a.Wait, ch.cluster.Wait())
		usage := ch.Bound.Limiter.Quota(ch, c.Now)
		room := int64(usage.Remaining)
		if !ch.Bound.Slots {
			room += meter.Minted(max(0, lookahead-ch.cluster.Wait()), int64(usage.Limit), max(1, int64(usage.Per)))
		}
		c.spare = min(c.spare, room/max(1, ch.Cost))
	}
	return a
}

// waitInStore returns what the store said to the call's last try, if it refused.
func (ch *Charge) waitInStore() int64 {
	if !ch.Bound.Remote || !ch.Asked {
		return 0
	}
	return ch.cluster.Wait()
}

// releaseRemote gives back the calls in c.remote.
func (c *Call) releaseRemote() {
	fleet.ReleaseAll(c.remote, c.Host.Clock.Now())
	for i := range c.Charges {
		if ch := &c.Charges[i]; ch.Held && ch.Bound.Remote && !ch.cluster.Held() {
			ch.Held = false
			c.Host.wake(ch.Bound.Limiter, ch)
		}
	}
}

// withdrawRemote gives up the call's places in the store's queues for slots.
func (c *Call) withdrawRemote() {
	for i := range c.Charges {
		if ch := &c.Charges[i]; ch.Bound.Remote {
			fleet.Withdraw([]*fleet.Call{ch.cluster})
			ch.cluster.Waiting = false
		}
	}
}
