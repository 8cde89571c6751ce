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
		done <- request(ctx)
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

// fail ends a session, and starts an outage if it was the current one.
func (n *Node) fail(s *session, cause error) {
	n.health.Lock()
	defer n.health.Unlock()
	if s == nil {
		return
	}
	current := n.session.CompareAndSwap(s, nil)
	suspects := s.end()
	if !current {
		return
	}
	n.suspects = suspects
	n.outages++
	n.setOutage(cause)
	signal(n.checkNow)
}

func (n *Node) setOutage(cause error) {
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
		s, gap := n.session.Load(), probeGap
		err := n.probe()
		if n.life.Err() != nil {
			return
		}
		if err == nil {
			n.resume(s)
		} else {
			n.fail(s, err)
			signal(n.checkNow)
		}
		if len(n.attempts) > 1 {
			gap = stuckGap
		}
		if clock.Sleep(n.life, gap) != nil {
			return
		}
	}
}

// resume ends the outage, if a probe that began during it has succeeded.
func (n *Node) resume(before *session) {
	if before != nil {
		return
	}
	s := newSession(n)
	stop := context.AfterFunc(n.life, func() { s.end() })
	n.writeBack(s) // before any call can spend it again
	stop()
	n.health.Lock()
	defer n.health.Unlock()
	if s.ctx.Err() != nil || n.life.Err() != nil {
		s.end()
		signal(n.checkNow)
		return
	}
	n.returningUntil.Store(n.Now() + int64(n.Heartbeat))
	n.session.Store(s)
	n.suspects = nil
	n.setOutage(nil)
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
	return n.attempt(n.Timeout, func(ctx context.Context) error {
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
