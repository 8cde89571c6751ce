package limit

import (
	"context"
	"errors"
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/queue"
)

// ErrLifted says that a call must start over, because a rule that it waited for is gone.
var ErrLifted = errors.New("limit: the rule is no longer enforced")

// Refusal says why a call's limits refused it. The zero value is none.
type Refusal struct {
	// Charge is that of the rule to name.
	Charge *Charge
	// RetryAfter is the longest wait for any of the call's rates, or meter.Never.
	RetryAfter int64
	// Unavailable says that the store is down, and no limit is used up.
	Unavailable bool
}

// Admit charges all the call's limits, after any wait that their rules allow. usual is
// how long such calls take, or nil. With a refusal or the context's error, nothing
// stays charged. Otherwise a shadow rule that would have refused is not Held.
func (c *Call) Admit(ctx context.Context, usual *queue.Durations, noWait bool) (Refusal, error) {
	c.noWait, c.Slept = noWait, false
	c.beginRemote()
	a, err := c.takeOrWait(ctx, usual)
	if err == nil && !a.Refused && a.Wait > 0 {
		err = clock.Sleep(ctx, time.Duration(a.Wait))
		c.Now, c.Queued = c.Host.Clock.Now(), c.Queued+a.Wait
	}
	// A context may have ended just as the call's turn came, or while the store was asked.
	if err == nil && (c.Slept || a.Refused && c.Charges[a.Limit].Bound.Remote) {
		err = ctx.Err()
	}
	switch {
	case err != nil:
		c.Refund()
		return Refusal{}, err
	case a.Refused && a.Wait == meter.Never && c.Charges[a.Limit].Bound.lifted():
		return Refusal{}, ErrLifted
	case a.Refused:
		r := c.explain(a)
		r.RetryAfter = max(r.RetryAfter, c.paused(c.Now))
		return r, nil
	}
	c.takeShadows(ctx)
	return Refusal{}, nil
}

func (c *Call) takeOrWait(ctx context.Context, usual *queue.Durations) (queue.Answer, error) {
	pause := c.paused(c.Now)
	if pause > 0 && pause > c.maxWait(c.pausedLimit()) {
		i := c.pausedLimit()
		ch := &c.Charges[i]
		return queue.Answer{Refused: true, Limit: i, Wait: max(pause, ch.Bound.Limiter.delay(ch, c.Now, 0))}, nil
	}
	if pause > 0 || c.behindOthers() {
		return c.wait(ctx, usual, queue.Answer{})
	}
	a := c.try(ctx)
	if a.Refused && !a.Final && a.Wait <= c.maxWait(a.Limit) {
		return c.wait(ctx, usual, a)
	}
	return a, nil
}

// enforced returns the charges before those of shadow rules.
func (c *Call) enforced() []Charge {
	n := len(c.Charges)
	for n > 0 && c.Charges[n-1].Bound.Shadow {
		n--
	}
	return c.Charges[:n]
}

func (c *Call) maxWait(i int) int64 {
	if c.noWait {
		return 0
	}
	if c.Patient {
		return int64(flow.MaxWait)
	}
	return c.Charges[i].Bound.MaxWait
}

// HeldUp reports whether the call is paused or has waiters ahead, and so needs Admit.
func (c *Call) HeldUp() bool { return c.paused(c.Now) > 0 || c.behindOthers() }

func (c *Call) behindOthers() bool {
	if c.Host.Room.Empty() {
		return false
	}
	for i := range c.enforced() {
		if ch := &c.Charges[i]; c.Host.Room.Queued(ch.Bound.Limiter.queueID(ch)) {
			return true
		}
	}
	return false
}

// try takes the limits if they all have room now. It looks before it charges: a charge
// that is given back a moment later can still have turned another caller away.
func (c *Call) try(ctx context.Context) queue.Answer {
	t := queue.Turn{At: c.Now}
	if lookahead := c.lookahead(); lookahead > 0 {
		t.Lookahead = c.Host.Clock.Patience(ctx, c.Now, lookahead)
	}
	for i := range c.enforced() {
		ch := &c.Charges[i]
		if len(c.Charges) == 1 && (c.maxWait(i) == 0 || ch.Bound.Plain != nil) {
			break // taking tells as much
		}
		if wait := ch.Bound.Limiter.delay(ch, c.Now, 0); wait > 0 {
			return queue.Answer{Refused: true, Limit: i, Wait: wait}
		}
	}
	return c.take(ctx, t)
}

func (c *Call) wait(ctx context.Context, usual *queue.Durations, tried queue.Answer) (queue.Answer, error) {
	if a := c.lookInStore(ctx); a.Refused {
		return a, nil
	}
	began := c.Now
	call := queue.Call{Clock: c.Host.Clock, Limits: (*waiting)(c), Needs: c.needs(), Usual: usual, Lookahead: c.lookahead()}
	a, err := c.Host.Room.Wait(ctx, call, tried)
	if a.Limit == c.pauseNeed() {
		a.Limit = c.pausedLimit()
	}
	c.withdrawRemote()
	c.Now = c.Host.Clock.Now()
	if c.Slept {
		c.Queued = c.Now - began
	}
	return a, err
}

// needs lists the enforced limits, and then the pause that the call may meet. As a need
// of its own, a pause has its own queue, so that its calls stand in no one else's way.
func (c *Call) needs() []queue.Need {
	needs := make([]queue.Need, len(c.enforced()), len(c.enforced())+1)
	for i := range needs {
		ch := &c.Charges[i]
		b := ch.Bound
		needs[i] = queue.Need{ID: b.Limiter.queueID(ch), Cost: ch.Cost, MaxWait: c.maxWait(i), Remote: b.Remote}
		if b.Slots {
			needs[i].Slots = max(1, int64(b.Limiter.Quota(ch, c.Now).Limit))
		}
	}
	if c.Pauses == nil {
		return needs
	}
	return append(needs, queue.Need{ID: c.pauseID(), MaxWait: c.maxWait(c.pausedLimit())})
}

// pauseNeed returns the index of the pause in needs.
func (c *Call) pauseNeed() int { return len(c.enforced()) }

// waiting is a call as [queue.Limits].
type waiting Call

func (w *waiting) Delay(i int, now, ahead int64) int64 {
	if c := (*Call)(w); i == c.pauseNeed() {
		return c.paused(now)
	}
	ch := &w.Charges[i]
	if ch.Bound.lifted() {
		return meter.Never
	}
	return ch.Bound.Limiter.delay(ch, now, ahead)
}

func (w *waiting) Take(ctx context.Context, t queue.Turn) queue.Answer {
	c := (*Call)(w)
	if pause := c.paused(t.At); pause > 0 {
		return queue.Answer{Refused: true, Limit: c.pauseNeed(), Wait: pause}
	}
	return c.take(ctx, t)
}

func (w *waiting) Spare() int64 { return w.spare }

func (w *waiting) Sleeping() {
	w.Slept = true
	if w.BeforeWait != nil {
		w.BeforeWait()
	}
}

func (c *Call) takeShadows(ctx context.Context) {
	shadows := c.Charges[len(c.enforced()):]
	for i := range shadows {
		ch := &shadows[i]
		if !ch.Bound.Remote {
			ch.TakeLocal(c.Now, c.wouldWait(ctx, ch))
		}
		if ch.Bound.Bans && !ch.Held {
			c.strikeShadow(ch)
		}
	}
}

// wouldWait returns how long a shadow rule could have made the call wait.
func (c *Call) wouldWait(ctx context.Context, ch *Charge) int64 {
	if c.noWait || ch.Bound.MaxWait == 0 || ch.Bound.Slots {
		return 0
	}
	return c.Host.Clock.Patience(ctx, c.Now, min(ch.Bound.MaxWait, int64(flow.MaxWait)))
}

// Refused is the refusal of a call that cannot wait, and whose ith limit has no room.
func (c *Call) Refused(i int, wait int64) Refusal {
	c.noWait = true
	if i > 0 {
		c.Refund()
	}
	return c.explain(queue.Answer{Refused: true, Limit: i, Wait: wait})
}

// explain names the first rule that refuses, hotspot rules before flow rules, with the
// longest wait of all. It starts any bans, which are part of that wait.
func (c *Call) explain(a queue.Answer) Refusal {
	named, longest := a.Limit, int64(0)
	for i := range c.enforced() {
		ch, wait := &c.Charges[i], a.Wait
		if i != a.Limit {
			wait = max(ch.Bound.Limiter.delay(ch, c.Now, 0), ch.waitInStore())
		}
		wait = c.strike(i, wait)
		if !ch.Bound.Slots || wait == meter.Never || !ch.Bound.Remote && wait > 1 { // full slots read 1
			longest = max(longest, wait)
		}
		keyed, namedKeyed := ch.Bound.HasKeys, c.Charges[named].Bound.HasKeys
		if wait > c.maxWait(i) && (keyed && !namedKeyed || keyed == namedKeyed && i < named) {
			named = i
		}
	}
	ch := &c.Charges[named]
	if !ch.Asked || ch.Bound.Remote && ch.cluster.MayWait() {
		ch.Bound.Limiter.observe(ch, c.Now)
	}
	return Refusal{Charge: ch, RetryAfter: longest, Unavailable: ch.waitInStore() > 0 && ch.cluster.Unavailable()}
}

// LimitError returns the refusal as the limiters that stand alone report it.
func (r Refusal) LimitError() *flow.LimitError {
	if r.RetryAfter == meter.Never {
		return &flow.LimitError{Never: true}
	}
	return &flow.LimitError{RetryAfter: time.Duration(r.RetryAfter)}
}
