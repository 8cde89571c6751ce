package fleet

import (
	"context"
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
	latest    *roster // that shares go by
	lastGroup string
	answered  int64 // when the last beat that the store answered was sent, or 0
	holdUntil int64 // the fleet may not shrink before this
}

// nextBeat brings on a heartbeat, and returns a channel that it closes.
func (n *Node) nextBeat() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	signal(n.beatWanted)
	return n.beaten
}

// awaitBeat waits no longer than the timeout, and reports whether it waited at all.
func (n *Node) awaitBeat(ctx context.Context) bool {
	if !n.up() {
		return false
	}
	timer := time.NewTimer(n.timeout())
	defer timer.Stop()
	select {
	case <-n.nextBeat():
	case <-timer.C:
	case <-ctx.Done():
	case <-n.life.Done():
	}
	return true
}

func (h *heartbeater) run() {
	timer := time.NewTimer(h.gap)
	defer timer.Stop()
	for {
		select {
		case <-h.life.Done():
			return
		case <-h.beatWanted:
		case <-h.beatNow:
			h.reconverge()
		case <-timer.C:
		}
		began := time.Now()
		h.mu.Lock()
		beaten := h.beaten
		h.beaten = make(chan struct{})
		h.mu.Unlock()
		h.startRenewal()
		if h.beat(max(h.timeout(), h.Heartbeat/2), h.Report) != nil {
			signal(h.checkNow)
		}
		limiters := keysOf(&h.mu, h.limiters)
		for _, l := range limiters {
			l.place(h.latest, h.Now())
		}
		h.roster.Store(h.latest) // last, so that a status is never ahead of the shares
		close(beaten)
		h.reviewTrust()
		for more := true; more; {
			l := h.link.Load()
			more = l != nil && h.writeBack(l) && time.Since(began) < h.gap/2
		}
		for _, l := range limiters {
			l.ledger.Sweep(h.Now())
			l.survey()
		}
		timer.Reset(h.gap - time.Since(began))
	}
}

// reconverge is for when the store may have forgotten instances that are alive.
// The first one back would otherwise take the whole of every limit.
func (h *heartbeater) reconverge() {
	h.gap = h.Heartbeat / firstBeatFraction
	if h.answered != 0 {
		h.holdUntil = h.Now() + instanceBeats*int64(h.Heartbeat)
	}
}

func (h *heartbeater) beat(wait time.Duration, report func() []byte) error {
	beat := driver.Beat{ID: h.ID, Weight: h.Weight, TTL: instanceBeats * h.Heartbeat, Group: h.group()}
	if report != nil {
		if text := report(); len(text) <= driver.MaxReport {
			beat.Report = text
		}
	}
	var fleet driver.Fleet
	sentAt := h.Now()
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
	if err == nil {
		h.accept(&roster{fleet, int64(h.Weight), beat.Group}, sentAt)
		return nil
	}
	h.reconverge()
	h.gap = h.Heartbeat / 2
	if !h.up() {
		h.gap = h.Heartbeat // the end of the outage brings one on
	}
	return err
}

func (h *heartbeater) accept(r *roster, sentAt int64) {
	now := h.Now()
	h.gap = min(2*h.gap, h.Heartbeat)
	if r.group != h.lastGroup { // others are likely changing theirs too
		h.gap = h.Heartbeat / firstBeatFraction
	}
	if r.Joined && h.answered != 0 {
		h.reconverge()
		if h.distrusts(now) { // haste would only add to the load of a store that is full
			h.gap = h.Heartbeat
		}
		// Unless the instance was away, the store has lost the roster.
		if h.up() && h.losses.explainedAt.Load() <= h.answered && now-h.answered < instanceBeats*int64(h.Heartbeat) {
			h.distrust(now)
		}
		h.losses.explainedAt.Store(sentAt)
	}
	h.lastGroup, h.answered = r.group, sentAt
	h.losses.noteFleet(&r.Fleet, now)
	if now >= h.holdUntil || r.Weight >= h.latest.Weight {
		h.latest = r
	}
}
