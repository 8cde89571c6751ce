package weir

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
	"github.com/weir-go/weir/internal/response"
)

// localLimiter is a [Limiter] that needs no guard, and so keeps no statistics.
type localLimiter struct {
	clock clock.Clock
	host  limit.Host
	bound limit.Bound
	quota *quotaSource

	id, resource string
	param        string
	pickers      pickers
	form         *keytable.Form
	reason       Reason
	response     *Response
}

func newLocalLimiter(d *definition, logger *slog.Logger) *localLimiter {
	l := &localLimiter{
		clock: clock.New(), bound: limit.Bind(d.limit),
		id: d.id, resource: d.Resource, param: d.param, form: new(d.form), pickers: d.pickers(), reason: d.reason,
	}
	l.response = response.Complete(response.Of(d.plain), nil)
	l.host.Clock = &l.clock
	var banCap func()
	if l.bound.Bans {
		banCap = sync.OnceFunc(func() { logWarning(logger, banCapWarning(l.id)) })
	}
	l.bound.Use(limit.NewLocal(d.limit, l.clock.Now(), banCap).Limiter(""))
	l.quota = new(newQuotaSource(l.bound.Limiter, &l.clock))
	return l
}

// allow goes straight to the limit for the commonest calls.
func (l *localLimiter) allow(opts []CallOption) bool {
	switch b := &l.bound; {
	case !l.host.Room.Empty() || b.Bans:
	case b.Plain != nil && len(opts) == 0 && b.Slots:
		return b.Plain.TakeSlot()
	case b.Plain != nil && len(opts) == 0:
		return b.Plain.Take(l.clock.Now(), 1, 0).OK()
	case b.HasKeys && len(opts) == 1 && opts[0].kind == optionParam && opts[0].name == l.param && opts[0].value != "":
		return b.Keyed.Table.Allow(opts[0].value, b.Keyed.Scope, l.clock.Now())
	}
	return l.admit(context.Background(), findOption(opts, l.param), opts, true) == nil
}

func (l *localLimiter) wait(ctx context.Context, key CallOption, opts []CallOption) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	admitted := l.bound.Plain != nil && len(opts) == 0 && l.host.Room.Empty() && l.allow(nil)
	if admitted {
		return nil
	}
	return l.admit(ctx, key, opts, false)
}

// errRefused spares Allow the making of an error that it would drop.
var errRefused = errors.New("weir: refused")

func (l *localLimiter) admit(ctx context.Context, key CallOption, opts []CallOption, noWait bool) error {
	cost, given := findNumber(opts, optionCost)
	switch {
	case !given:
		cost = 1
	case cost < 0:
		return ErrNegativeCost
	}
	c := l.host.NewCall()
	defer c.Recycle()
	c.Patient = slices.ContainsFunc(opts, func(o CallOption) bool { return o.kind == optionWaitOut })
	var e *BlockError
	fits := addCharges(c, &l.bound, 0, key, l.pickers.resolve(ctx, opts), int64(cost))
	if fits {
		refusal, err := c.Admit(ctx, nil, noWait)
		switch {
		case refusal.Charge == nil:
			return err
		case noWait:
			return errRefused
		}
		e = limitError(refusal, l.quota, c.Now)
	} else {
		e = &BlockError{Never: true}
	}
	e.Reason, e.Resource, e.Rule, e.response = l.reason, l.resource, l.id, l.response
	return e
}

func (l *localLimiter) release(key CallOption) {
	if key.kind != optionValues {
		l.host.Release(&l.bound, key.value)
		return
	}
	c := l.host.NewCall()
	defer c.Recycle()
	addCharges(c, &l.bound, 0, key, limit.Pick{}, 1)
	for i := range c.Charges {
		l.host.Release(&l.bound, c.Charges[i].Key.Value)
	}
}

func (l *localLimiter) usage(ctx context.Context, params []CallOption) (Quota, error) {
	key, err := keyFor(ctx, l.id, l.form, l.pickers, params)
	if err != nil {
		return Quota{}, err
	}
	return Quota{l.id, l.bound.Limiter.Quota(limit.ChargeFor(l.bound.Limiter, key), l.clock.Now())}, nil
}

func (l *localLimiter) reset(ctx context.Context, params []CallOption) error {
	key, err := keyFor(ctx, l.id, l.form, l.pickers, params)
	if err != nil {
		return err
	}
	return l.host.Reset(ctx, l.bound.Limiter, key)
}
