package fleet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir-go/weir/cluster/driver"
)

const (
	// An instance lasts two heartbeats, so that the others have seen it go by
	// the end of the third.
	instanceBeats = 2
	slotBeats     = 3
	// Instances often start together, so a new one looks again soon, and then
	// half as often each time.
	firstBeatFraction = 32
)

// heartbeater is the state of a node's heartbeats, which one goroutine owns.
type heartbeater struct {
	*Node
	gap       time.Duration
	known     bool  // the store has answered once
	holdUntil int64 // the fleet may not shrink before this
}

func (h *heartbeater) run() {
	timer := time.NewTimer(h.gap)
	defer timer.Stop()
	defer h.markReady()
	for start := h.Now(); ; {
		called := false
		select {
		case <-h.life.Done():
			return
		case <-h.firstCall:
			called = true
		case <-h.beatNow:
			h.reconverge()
		case <-timer.C:
		}
		began := time.Now()
		h.renew()
		if h.beat(max(h.Timeout, h.Heartbeat/2), h.Report) != nil {
			signal(h.checkNow)
		}
		if called || h.Now()-start >= int64(h.Heartbeat) {
			h.markReady()
		}
		for s := h.session.Load(); s != nil && !h.InProcess && h.writeBack(s) && time.Since(began) < h.gap/2; {
			continue
		}
		for _, l := range keysOf(&h.mu, h.limiters) {
			l.ledger.Sweep(h.Now())
			l.survey()
		}
		timer.Reset(h.gap - time.Since(began))
	}
}

func (h *heartbeater) markReady() {
	if !h.ready.Swap(true) {
		close(h.readied)
	}
}

// awaitReady is for a new node's first calls. The instances that started just
// after it are not yet in its share, and under Split that share is the limit.
func (n *Node) awaitReady(ctx context.Context, c *Call) {
	signal(n.firstCall)
	if !c.target.terms.split() || n.InProcess || n.session.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, n.Timeout)
	defer cancel()
	c.waited = true
	n.await(ctx, &reply{done: n.readied}, n.Now(), nil)
}

// reconverge is for when the store may have forgotten instances that are alive.
// The first one back would otherwise take the whole of every limit.
func (h *heartbeater) reconverge() {
	h.gap = h.Heartbeat / firstBeatFraction
	if h.known {
		h.holdUntil = h.Now() + instanceBeats*int64(h.Heartbeat)
	}
}

func (h *heartbeater) beat(wait time.Duration, report func() []byte) error {
	beat := driver.Beat{ID: h.ID, Weight: h.Weight, TTL: instanceBeats * h.Heartbeat}
	if report != nil {
		if text := report(); len(text) <= driver.MaxReport {
			beat.Report = text
		}
	}
	var fleet driver.Fleet
	err := h.attempt(wait, func(ctx context.Context) (err error) {
		fleet, err = h.store.Heartbeat(ctx, beat)
		return err
	})
	if err == nil && (fleet.Offset < 0 || fleet.Offset+int64(h.Weight) > fleet.Weight) {
		err = errReply
	}
	h.health.Lock()
	h.beatErr = err
	h.health.Unlock()
	if err != nil {
		h.reconverge()
		h.gap = h.Heartbeat / 2
		if h.session.Load() == nil {
			h.gap = h.Heartbeat // the end of the outage brings one on
		}
		return err
	}
	h.gap = min(2*h.gap, h.Heartbeat)
	if fleet.Joined || !h.known {
		h.reconverge()
	}
	h.known = true
	if h.Now() >= h.holdUntil || fleet.Weight >= h.share.Load().Weight {
		h.share.Store(&share{fleet, int64(h.Weight)})
	}
	return nil
}

// renew keeps the slots of calls in flight, and puts back those that the store
// has lost or never had.
func (n *Node) renew() {
	if n.session.Load() == nil {
		return
	}
	n.mu.Lock()
	renewals := slices.Collect(maps.Values(n.held))
	n.mu.Unlock()
	var last pending
	for i := range renewals {
		last = n.post(&renewals[i])
	}
	last.wait()
	// A release that overtook its renewal has been undone by it.
	var releases []driver.Op
	n.mu.Lock()
	for _, op := range renewals {
		if _, still := n.held[op.Ticket.Holder]; !still {
			op.Verb = driver.Refund
			releases = append(releases, op)
		}
	}
	n.mu.Unlock()
	for i := range releases {
		n.post(&releases[i])
	}
}
