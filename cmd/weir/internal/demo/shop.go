package demo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/weir-go/weir"
)

// step is part of a request's work.
type step func(context.Context) error

// work sleeps for about the median, with a tail, and fails at the given odds.
func work(median time.Duration, odds func() float64) step {
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(float64(median) * math.Exp(0.35*rand.NormFloat64()))):
		}
		if rand.Float64() < odds() {
			return errors.New("a made-up failure")
		}
		return nil
	}
}

// guarded makes a step a resource of its own, as a call to a dependency is.
func guarded(guard *weir.Guard, resource string, next step) step {
	return func(ctx context.Context) error {
		_, err := weir.Do(ctx, guard, resource, func(ctx context.Context) (struct{}, error) { return struct{}{}, next(ctx) })
		return err
	}
}

// pooled makes calls queue for a few connections.
func pooled(size int, next step) step {
	pool := make(chan struct{}, size)
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case pool <- struct{}{}:
			defer func() { <-pool }()
			return next(ctx)
		}
	}
}

func newShop(guard *weir.Guard, s story, weight int) *http.ServeMux {
	const ms = time.Millisecond
	rarely := func() float64 { return 0.002 }
	inventory := guarded(guard, "inventory", work(9*ms, rarely))
	payments := guarded(guard, "payments", work(45*ms, func() float64 { return 0.01 + 0.9*s.during(paymentsFail) }))

	mux := http.NewServeMux()
	for pattern, steps := range map[string][]step{
		"GET /products/{id}":   {work(6*ms, rarely)},
		"GET /search":          {work(22*ms, rarely)},
		"GET /cart":            {work(3*ms, rarely), inventory},
		"GET /recommendations": {pooled(weight, work(25*ms, rarely))},
		"POST /checkout":       {inventory, payments},
		"/login":               {work(35*ms, rarely)},
		"GET /admin/orders":    {work(30*ms, rarely)},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			for _, step := range steps {
				err := step(r.Context())
				if errors.Is(err, weir.ErrBlocked) {
					http.Error(w, "taken, to be finished later", http.StatusAccepted)
					return
				} else if err != nil {
					http.Error(w, err.Error(), http.StatusBadGateway)
					return
				}
			}
			fmt.Fprintln(w, "ok")
		})
	}
	return mux
}
