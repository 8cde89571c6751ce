package meter

import (
	"container/list"
	"context"
	"time"
)

// Slots is the [State] of a concurrency limit. It takes 16 bytes, and more
// only while calls wait. A grant's refund releases its slot.
type Slots struct {
	held    int64
	waiters *list.List // of chan struct{}, closed when given a slot
}

func (s *Slots) queued() bool { return s.waiters != nil && s.waiters.Len() > 0 }

// Delay implements [State].
func (s *Slots) Delay(m *Meter, _, cost int64) int64 {
	switch {
	case !m.fits(cost):
		return Never
	case s.held >= m.limit:
		return 1
	}
	return 0
}

// Take implements [State]. It never waits: see [Queue].
func (s *Slots) Take(m *Meter, now, cost, _ int64) Grant {
	if wait := s.Delay(m, now, cost); wait > 0 {
		return Grant{Wait: wait}
	}
	s.held++
	return Grant{by: m}
}

// Refund implements [State].
func (s *Slots) Refund(m *Meter, _ int64, _ Grant) bool {
	s.held = max(0, s.held-1)
	s.wake(m)
	return true
}

// wake hands free slots straight to waiters, so that no new call jumps them.
func (s *Slots) wake(m *Meter) {
	for s.held < m.limit && s.queued() {
		s.held++
		close(s.waiters.Remove(s.waiters.Front()).(chan struct{}))
	}
}

// Charge implements [State]. A slot has no cost to correct.
func (s *Slots) Charge(*Meter, int64, int64) {}

// Usage implements [State].
func (s *Slots) Usage(m *Meter, _ int64) Usage { return m.usage(s.held, 0) }

// Idle implements [State].
func (s *Slots) Idle(*Meter, int64) bool { return s.held == 0 && !s.queued() }

// Convert implements [State].
func (s *Slots) Convert(_, to *Meter, _ int64, _ *Surplus) { s.wake(to) }

// Reset implements [State].
func (s *Slots) Reset() {}

// MoveTo puts the state in dst.
func (s *Slots) MoveTo(dst *Slots) { *dst = *s }

// Queue waits in line for a slot, until the context ends or patience runs out.
// It calls locked twice at most, and locked must run its argument with the
// slots and their meter, under the lock that guards them.
func Queue(ctx context.Context, patience int64, locked func(func(*Slots, *Meter))) Grant {
	var (
		grant Grant
		place *list.Element
		ready = make(chan struct{})
		meter *Meter
	)
	locked(func(s *Slots, m *Meter) {
		if grant = s.Take(m, 0, 1, 0); !grant.OK() && grant.Wait != Never {
			if s.waiters == nil {
				s.waiters = list.New()
			}
			place, meter = s.waiters.PushBack(ready), m
		}
	})
	if place == nil {
		return grant
	}
	timer := time.NewTimer(time.Duration(patience))
	defer timer.Stop()
	select {
	case <-ready:
		return Grant{by: meter}
	case <-timer.C:
	case <-ctx.Done():
	}
	locked(func(s *Slots, _ *Meter) {
		select {
		case <-ready:
			grant = Grant{by: meter}
		default:
			s.waiters.Remove(place)
		}
	})
	return grant
}
