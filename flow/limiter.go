package flow

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/internal/ban"
	"github.com/weir-go/weir/internal/calendar"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/queue"
	"github.com/weir-go/weir/rule"
)

// Limiter enforces one [Spec] in one process. Check and charge are one atomic
// step, so it never admits more than its limit. It starts no goroutine.
//
// It is safe for concurrent use. It takes a few hundred bytes, and a sliding log
// 16 more for each call in its period, up to 16 MB. Make one with [NewLimiter].
type Limiter struct {
	clock  clock.Clock
	state  *meter.Limiter
	room   queue.Room
	bans   ban.List
	terms  atomic.Pointer[meter.Terms]
	update sync.Mutex
}

// NewLimiter returns an unused limiter. The error for an invalid spec is a
// [rule.Faults], and a spec with a Cluster mode is invalid here.
func NewLimiter(s Spec) (*Limiter, error) {
	if err := s.validateLocal(); err != nil {
		return nil, err
	}
	l := &Limiter{clock: clock.New()}
	l.state = s.meter(l.clock.Now()).NewLimiter()
	l.bans.Set(s.BanFor, 1)
	l.terms.Store(s.terms())
	return l, nil
}

func (s Spec) validateLocal() error {
	f := field.Faults(s.Validate())
	f.Unanswered(s.CountStatuses)
	f.Unpassed(s.LimitFrom)
	if s.Cluster != "" {
		f.Add("cluster", "is set, want none: package cluster has the limiter for a fleet")
	}
	return f.Of(rule.KindFlow, s.shape()).Err()
}

func (s Spec) meter(now int64) *meter.Meter {
	if s.Algorithm == Calendar {
		return meter.NewCalendar(s.Limit, calendar.New(string(s.Period), s.zone()).Track(calendar.SystemClock))
	}
	return meter.New(string(s.algorithm()), s.Limit, s.Capacity(), s.Per, s.WarmUp, now)
}

func (s Spec) terms() *meter.Terms {
	return &meter.Terms{MaxWait: field.Or(s.MaxWait, MaxWait), PerCall: s.PerCall, Slots: s.Algorithm == Concurrency, Bans: s.BanFor > 0}
}

// Allow reports whether a call of some cost may go ahead now, and charges it if
// so. It never waits, and never takes what a waiting call needs. Under Concurrency,
// true must be followed by [Limiter.Release].
func (l *Limiter) Allow(cost int) bool {
	t := l.terms.Load()
	charge := t.Charge(cost)
	if l.room.Empty() && !t.Bans {
		return l.state.Take(l.clock.Now(), charge, 0).OK()
	}
	return l.tryUnbanned(charge) || l.wait(context.Background(), queue.Need{Cost: charge}) == nil
}

func (l *Limiter) tryUnbanned(charge int64) bool {
	return l.room.Empty() && l.key().Take(l.clock.Now(), charge, 0).OK()
}

func (l *Limiter) key() ban.Key { return ban.Key{List: &l.bans, Limit: l.state} }

// Wait blocks until a call of some cost may go ahead, and charges it then. Calls
// go in order, and wait as long as the context allows unless the spec sets MaxWait. It
// returns a [*LimitError] at once if the call's turn would come too late, and the context's
// error if that ends first. A call that gets an error costs nothing. Under
// Concurrency, nil must be followed by [Limiter.Release].
func (l *Limiter) Wait(ctx context.Context, cost int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t := l.terms.Load()
	admitted := l.tryUnbanned(t.Charge(cost))
	if admitted {
		return nil
	}
	return l.wait(ctx, queue.Need{Cost: t.Charge(cost), MaxWait: int64(t.MaxWait)})
}

func (l *Limiter) wait(ctx context.Context, n queue.Need) error {
	refusal, err := l.key().WaitIn(ctx, &l.room, &l.clock, n)
	if refusal != nil {
		return (*LimitError)(refusal)
	}
	return err
}

// Release gives back one slot of a Concurrency limit. With no slot held, and
// under any other algorithm, it does nothing.
func (l *Limiter) Release() {
	if l.terms.Load().Slots {
		l.state.Release()
		l.room.Wake(0)
	}
}

// Usage reads how much of the limit is used, and charges nothing.
func (l *Limiter) Usage() Usage { return Usage(l.key().Usage(l.clock.Now())) }

// Reset forgets what was used, and lifts any ban. Calls in flight keep their slots.
func (l *Limiter) Reset() {
	l.state.Reset(meter.Moment{Time: l.clock.Now()})
	l.bans.Lift(0, l.clock.Now())
	l.room.WakeAll()
}

// Update changes the spec and keeps what was used. It refuses what [NewLimiter]
// does, and a change between Concurrency and a rate.
func (l *Limiter) Update(s Spec) error {
	if err := s.validateLocal(); err != nil {
		return err
	}
	if l.terms.Load().Slots != (s.Algorithm == Concurrency) {
		return errors.New("flow: a limiter cannot change between concurrency and a rate: make a new one")
	}
	l.update.Lock()
	defer l.update.Unlock()
	now := l.clock.Now()
	l.state.SetMeter(s.meter(now).After(l.state.Meter()), now)
	l.bans.Set(s.BanFor, 1)
	l.terms.Store(s.terms())
	l.room.WakeAll()
	return nil
}
