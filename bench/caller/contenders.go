package main

import (
	"context"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/go-kratos/aegis/circuitbreaker/sre"
	zerobreaker "github.com/zeromicro/go-zero/core/breaker"
	"github.com/zeromicro/go-zero/core/logx"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/retry"
)

type call func(context.Context) error

// A contender guards a call. Each has its default settings, but where a comment says otherwise.
type contender struct {
	name  string
	guard func(next call) call
}

func withWeir(name string, rules ...weir.Rule) contender {
	return contender{name, func(next call) call {
		guard := measure.Must(weir.New(weir.WithRules(rules...)))
		fn := func(ctx context.Context) (struct{}, error) { return struct{}{}, next(ctx) } //nolint:unparam // Do wants a result
		return func(ctx context.Context) error {
			_, err := weir.Do(ctx, guard, "r", fn)
			return err
		}
	}}
}

func withFailsafe(policy func() failsafe.Policy[struct{}]) contender {
	return contender{"failsafe-go", func(next call) call {
		executor := failsafe.With(policy())
		return func(ctx context.Context) error {
			return executor.WithContext(ctx).RunWithExecution(func(e failsafe.Execution[struct{}]) error { return next(e.Context()) })
		}
	}}
}

func breakers() []contender {
	logx.Disable()
	return []contender{
		withWeir("weir", weir.Breaker("r").Adaptive()),
		{"aegis", func(next call) call {
			b := sre.NewBreaker()
			return func(ctx context.Context) error {
				err := b.Allow()
				if err == nil {
					err = next(ctx)
				}
				// Kratos counts a local refusal as a failure too.
				if err == nil {
					b.MarkSuccess()
				} else {
					b.MarkFailed()
				}
				return err
			}
		}},
		{"go-zero", func(next call) call {
			b := zerobreaker.NewBreaker()
			return func(ctx context.Context) error { return b.Do(func() error { return next(ctx) }) }
		}},
		withFailsafe(func() failsafe.Policy[struct{}] { return adaptivethrottler.NewWithDefaults[struct{}]() }),
	}
}

// retriers leaves out aegis and go-zero, which have no retry budget.
func retriers() []contender {
	return []contender{
		withWeir("weir", weir.Retry("r")),
		withWeir("weir, with its breaker", weir.Retry("r"), weir.Breaker("r").Adaptive()),
		withFailsafe(failsafeRetry),
	}
}

// failsafeRetry has Weir's backoff, and failsafe-go's own budget.
func failsafeRetry() failsafe.Policy[struct{}] {
	return retrypolicy.NewBuilder[struct{}]().WithBackoff(retry.DefaultBackoff, retry.DefaultMaxBackoff).WithBudget(budget.NewBuilder().Build()).Build()
}

func hedgers() []contender {
	const quantile, age, warmUp = 0.95, 500, 32
	return []contender{
		{"none", func(next call) call { return next }},
		withWeir("weir", weir.Retry("r").Hedge()),
		withFailsafe(func() failsafe.Policy[struct{}] {
			return hedgepolicy.NewWithDelayQuantile[struct{}](quantile, age, warmUp)
		}),
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
