package fleet

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/clock"
)

const (
	probeGap    = 200 * time.Millisecond
	probeKeys   = 16 // enough to reach every shard of a small cluster
	maxSuspects = 16
	maxAttempts = 16
	// An attempt goes on after its caller has given up, so that a connection
	// that is slow to open is there for the next one.
	attemptLife = 3 * time.Second
	// stuckGap keeps probes from filling the client's pool while a store is frozen.
	stuckGap = 700 * time.Millisecond
)

var (
	errSlow  = errors.New("cluster: the store did not answer in time")
	errReply = errors.New("cluster: the store's reply makes no sense")
)

// attempt waits a while for a request, which a store may hold past its context.
// What the request writes may be read only if it succeeds.
func (n *Node) attempt(wait time.Duration, request func(context.Context) error) error {
	select {
	case n.attempts <- struct{}{}:
	default:
		return errSlow
	}
	n.roundTrips.Add(1)
	done := make(chan error, 1)
	go func() {
		defer func() { <-n.attempts }()
		ctx, cancel := context.WithTimeout(n.requests, max(wait, attemptLife))
		defer cancel()
		began := n.Now()
		err := request(ctx)
		if now := n.Now(); err == nil {
			n.roundTrip.add(now, now-began) // even when late, or a far store would never be up
		}
		done <- err
	}()
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for due, graced := n.Now()+int64(wait), false; ; graced = true {
		select {
		case err := <-done:
			return err
		case <-n.requests.Done():
			return errSlow
		case <-timer.C:
		}
		if graced {
			return errSlow
		}
		timer.Reset(time.Duration(n.grace(n.Now() - due)))
	}
}

// fail ends a session's link, and starts an outage if it was the current one. A store
// that is only late keeps the patient session until it has been silent for maxSilence.
func (n *Node) fail(s *session, cause error) {
	n.health.Lock()
	defer n.health.Unlock()
	l := s.link
	if !n.link.CompareAndSwap(l, nil) {
		n.lingering.CompareAndSwap(s, nil)
		s.end()
		l.endButPatient()
		return
	}
	if s == l.prompt && errors.Is(cause, errSlow) && !n.FixedTimeout {
		n.linger(l.patient, maxSilence-n.timeout())
		n.suspects = l.endButPatient()
	} else {
		n.suspects = l.end()
	}
	n.roundTrip.forget()
	n.setOutage(cause)
	signal(n.checkNow)
}

func (n *Node) linger(s *session, d time.Duration) {
	n.lingering.Store(s)
	timer := time.AfterFunc(d, func() {
		n.lingering.CompareAndSwap(s, nil)
		s.end()
	})
	context.AfterFunc(s.ctx, func() { timer.Stop() })
}

// setOutage needs the health lock.
func (n *Node) setOutage(cause error) {
	if n.outage == nil {
		n.outages++
	}
	n.outage, n.since = cause, time.Now()
	if n.OnOutage != nil {
		n.OnOutage(cause)
	}
}

func (n *Node) unavailable() error {
	n.health.Lock()
	defer n.health.Unlock()
	if n.outage == nil {
		return ErrUnavailable
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, n.outage)
}

// watch probes the store when there is doubt about it, and until it is back. No
// call is ever the probe.
func (n *Node) watch() {
	for {
		select {
		case <-n.life.Done():
			return
		case <-n.checkNow:
		}
		l, gap := n.link.Load(), probeGap
		err := n.probe()
		if n.life.Err() != nil {
			return
		}
		switch {
		case err == nil && l == nil:
			n.resume()
		case err != nil && l == nil:
			signal(n.checkNow)
		case err != nil:
			n.fail(l.prompt, err)
		}
		if len(n.attempts) > 1 {
			gap = stuckGap
		}
		if clock.Sleep(n.life, gap) != nil {
			return
		}
	}
}

// resume ends the outage, after a probe that began during it has succeeded.
func (n *Node) resume() {
	l := newLink(n)
	stop := context.AfterFunc(n.life, func() { l.end() })
	n.writeBack(l) // before any call can spend it again
	stop()
	n.health.Lock()
	defer n.health.Unlock()
	if l.ended() || n.life.Err() != nil {
		l.end()
		signal(n.checkNow)
		return
	}
	now := n.Now()
	n.returningUntil.Store(now + int64(n.Heartbeat))
	n.losses.explainedAt.Store(now)
	n.link.Store(l)
	n.suspects = nil
	if n.distrusts(now) {
		n.setOutage(errForgetful)
	} else {
		n.setOutage(nil)
	}
	signal(n.beatNow)
}

// probe writes, because a store that is full or read-only still answers reads.
// It also reads the keys that were in flight, which may be on a shard of their
// own. Their errors do not count, or one spoiled key would keep the store down.
func (n *Node) probe() error {
	ops := make([]driver.Op, probeKeys)
	for i := range ops {
		ops[i] = driver.Op{Verb: driver.Charge, Key: "probe:" + strconv.Itoa(i), Cost: 1, Limit: driver.LimitOf(flow.Spec{Limit: 1e6, Per: time.Second})}
	}
	n.health.Lock()
	ops = append(ops, n.suspects...)
	n.health.Unlock()
	return n.attempt(n.timeout(), func(ctx context.Context) error {
		results, err := n.send(ctx, ops)
		for i := 0; err == nil && i < probeKeys; i++ {
			if results[i].Err != "" {
				err = errors.New(results[i].Err)
			}
		}
		return err
	})
}

func (n *Node) send(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	results, err := n.store.Do(ctx, ops)
	if err == nil && len(results) != len(ops) {
		err = errReply
	}
	return results, err
}
