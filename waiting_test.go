package weir_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
)

// load starts a call at each gap for a span, and waits for them all.
func load(span, gap time.Duration, call func()) {
	var wg sync.WaitGroup
	for range span / gap {
		wg.Go(call)
		time.Sleep(gap)
	}
	wg.Wait()
}

// work is a dependency that takes some time, and gives up with its context.
func work(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run makes a call that has a deadline, to a dependency that takes some time.
func (s subject) run(timeout, takes time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	entry, err := s.Entry(ctx, "r")
	if err == nil {
		err = work(ctx, takes)
	}
	entry.Exit(&err)
	return err
}

// anyLimiter is one key of any of the things that can make a call wait.
type anyLimiter struct {
	wait func(context.Context) (release func(), err error)
}

// eachLimiter runs a test in a bubble for each of them, with the same limit.
func eachLimiter(t *testing.T, spec flow.Spec, test func(*testing.T, anyLimiter)) {
	spec.MaxWait = new(time.Hour)
	keyed := hotspot.Rule{Param: "user", Spec: spec}
	keyed.Resource = "r"
	exact := keyed
	exact.Cluster = cluster.Exact
	guard := func(t *testing.T, r hotspot.Rule) anyLimiter {
		g := newSubject(t, weir.WithStore(memstore.New()), weir.WithRules(weir.Rules{Hotspot: []hotspot.Rule{r}}))
		return anyLimiter{func(ctx context.Context) (func(), error) {
			entry, err := g.Entry(ctx, "r", user("a"))
			return func() { entry.End(weir.Success) }, err
		}}
	}
	for name, build := range map[string]func(*testing.T) anyLimiter{
		"guard":         func(t *testing.T) anyLimiter { return guard(t, keyed) },
		"cluster guard": func(t *testing.T) anyLimiter { return guard(t, exact) },
		"weir": func(t *testing.T) anyLimiter {
			l, err := weir.NewLimiter(weir.Rules{Hotspot: []hotspot.Rule{keyed}})
			require.NoError(t, err)
			return anyLimiter{func(ctx context.Context) (func(), error) {
				return func() { l.Release(user("a")) }, l.Wait(ctx, user("a"))
			}}
		},
		"flow": func(t *testing.T) anyLimiter {
			l, err := flow.NewLimiter(spec)
			require.NoError(t, err)
			return anyLimiter{func(ctx context.Context) (func(), error) { return l.Release, l.Wait(ctx, 1) }}
		},
		"hotspot": func(t *testing.T) anyLimiter {
			l, err := hotspot.NewLimiter(keyed)
			require.NoError(t, err)
			key := hotspot.Key{Value: "a"}
			return anyLimiter{func(ctx context.Context) (func(), error) { return func() { l.Release(key) }, l.Wait(ctx, key, 1) }}
		},
		"cluster": func(t *testing.T) anyLimiter {
			member, err := cluster.Join(memstore.New())
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, member.Close()) })
			l, err := member.NewLimiter("r", spec)
			require.NoError(t, err)
			return anyLimiter{func(ctx context.Context) (func(), error) { return func() { l.Release("a") }, l.Wait(ctx, "a", 1) }}
		},
	} {
		t.Run(fmt.Sprint(name, " ", spec.Algorithm), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, build(t)) })
		})
	}
}

var rates = []flow.Algorithm{flow.TokenBucket, flow.LeakyBucket, flow.FixedWindow, flow.SlidingWindow, flow.SlidingLog}

func TestRateIsServedInFullWhileCallersHangUp(t *testing.T) {
	for _, algorithm := range rates {
		eachLimiter(t, flow.Spec{Algorithm: algorithm, Limit: 20, Per: time.Second}, func(t *testing.T, l anyLimiter) {
			var served [20]atomic.Int32
			began := time.Now()
			load(12*time.Second, time.Second/30, func() {
				ctx, cancel := context.WithCancel(t.Context())
				defer time.AfterFunc(2*time.Second, cancel).Stop()
				if _, err := l.wait(ctx); err == nil {
					served[time.Since(began)/time.Second].Add(1)
				}
			})
			for second := 3; second < 12; second++ {
				require.InDelta(t, 20, served[second].Load(), 1, "second %d", second)
			}
		})
	}
}

func TestWaitersGoInOrderAndThoseWhoLeaveCostNothing(t *testing.T) {
	for _, algorithm := range append(rates, flow.Concurrency) {
		spec := flow.Spec{Algorithm: algorithm, Limit: 1, Per: time.Second}
		if algorithm == flow.Concurrency {
			spec.Per = 0
		}
		eachLimiter(t, spec, func(t *testing.T, l anyLimiter) {
			began, served := time.Now(), make(chan string, 20)
			leaving, leave := context.WithCancel(t.Context())
			for i := range cap(served) {
				ctx := leaving
				if i%5 == 0 {
					ctx = t.Context()
				}
				go func() {
					release, err := l.wait(ctx)
					if err == nil {
						served <- fmt.Sprint(i, " at ", time.Since(began).Round(time.Second))
						time.AfterFunc(time.Second, release)
					}
				}()
				synctest.Wait()
			}
			leave()
			want := []string{"0 at 0s", "5 at 1s", "10 at 2s", "15 at 3s"}
			assert.Equal(t, want, []string{<-served, <-served, <-served, <-served})
		})
	}
}

func TestCallIsRefusedAtOnceIfThoseAheadUseUpItsTime(t *testing.T) {
	for _, algorithm := range rates {
		eachLimiter(t, flow.Spec{Algorithm: algorithm, Limit: 1, Per: time.Second}, func(t *testing.T, l anyLimiter) {
			var outcomes [10]atomic.Value
			began := time.Now()
			for i := range outcomes {
				go func() {
					ctx, cancel := context.WithTimeout(t.Context(), 3500*time.Millisecond)
					defer cancel()
					_, err := l.wait(ctx)
					outcomes[i].Store(fmt.Sprint(err == nil, time.Since(began).Round(time.Second)))
				}()
				synctest.Wait()
			}
			time.Sleep(4 * time.Second)
			for i := range outcomes {
				want := fmt.Sprint(false, time.Duration(0))
				if i <= 3 {
					want = fmt.Sprint(true, time.Duration(i)*time.Second)
				}
				assert.Equal(t, want, outcomes[i].Load())
			}
		})
	}
}

func TestCallIsNotStartedWithTooLittleTimeLeft(t *testing.T) {
	eachLimiter(t, flow.Spec{Algorithm: flow.Concurrency, Limit: 2}, func(t *testing.T, l anyLimiter) {
		var answered atomic.Int32
		load(20*time.Second, 50*time.Millisecond, func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if release, err := l.wait(ctx); err == nil {
				defer release()
				if work(ctx, 200*time.Millisecond) == nil {
					answered.Add(1)
				}
			}
		})
		assert.InDelta(t, 200, answered.Load(), 15)
	})
}

func TestQueueNeitherOpensABreakerNorHidesAHang(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		var calls, answered atomic.Int64
		load(time.Minute, 50*time.Millisecond, func() {
			// From 100 to 300 ms, and one in 30 takes 900.
			n := calls.Add(1)
			takes := time.Duration(100+n*37%200) * time.Millisecond
			if n%30 == 0 {
				takes = 900 * time.Millisecond
			}
			if s.run(time.Second, takes) == nil {
				answered.Add(1)
			}
		})
		assert.Greater(t, answered.Load(), int64(500))
		require.Zero(t, breakerOf(t, s.Guard).Opened)

		load(10*time.Second, 50*time.Millisecond, func() { assert.Error(t, s.run(time.Second, time.Hour)) })
		assert.NotEqual(t, breaker.Closed, breakerOf(t, s.Guard).State)
	}, weir.Flow("r").Concurrency(2).MaxWait(2*time.Second), weir.Breaker("r").ErrorCount(3))
}

func TestUsualTimeIsThatOfCallsThatCouldMeetTheDeadline(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		for range 6 {
			require.NoError(t, errors.Join(s.run(day, time.Minute), s.run(day, 200*time.Millisecond), s.run(day, 200*time.Millisecond)))
		}
		held := s.hold("r")
		time.AfterFunc(300*time.Millisecond, func() { held.End(weir.Ignored) })
		began := time.Now()
		require.ErrorIs(t, s.run(150*time.Millisecond, 0), weir.ErrBlocked)
		assert.Zero(t, time.Since(began))
		assert.NoError(t, s.run(time.Second, 200*time.Millisecond))
	}, weir.Flow("r").Concurrency(1).MaxWait(time.Hour))
}

func TestCallsHeldByOneLimitDoNotBurstPastAnother(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		var mu sync.Mutex
		var starts []time.Time
		recovers := time.Now().Add(10 * time.Second)
		load(20*time.Second, 150*time.Millisecond, func() {
			entry, err := s.Entry(t.Context(), "r")
			assert.NoError(t, err)
			mu.Lock()
			starts = append(starts, time.Now())
			mu.Unlock()
			time.Sleep(time.Until(recovers))
			entry.End(weir.Success)
		})
		for i := 5; i < len(starts); i++ {
			require.GreaterOrEqual(t, starts[i].Sub(starts[i-5]), time.Second)
		}
		assert.Less(t, time.Since(recovers), 27*time.Second, "the rate was not reached")
	}, weir.Flow("r").SlidingLog(5, time.Second).MaxWait(time.Minute), weir.Flow("r").Concurrency(2).MaxWait(time.Minute))
}

func TestWaiterHoldsUpOnlyThoseThatNeedWhatItWaitsFor(t *testing.T) {
	paced := weir.Flow("*").LeakyBucket(100, time.Second).Shared()
	for name, c := range map[string]struct {
		blocker  weir.Rule
		resource string
	}{
		"its key's rate":       {weir.Hotspot("r", "user").TokenBucket(1, time.Minute).MaxWait(day), "r"},
		"its key's slot":       {weir.Hotspot("r", "user").Concurrency(1).MaxWait(day), "r"},
		"another route's rate": {weir.Flow("r").TokenBucket(1, time.Minute).MaxWait(day), "other"},
		"another route's slot": {weir.Flow("r").Concurrency(1).MaxWait(day), "other"},
	} {
		t.Run(name, func(t *testing.T) {
			guarded(t, func(t *testing.T, s subject) {
				s.hold("r", user("alice"))
				for range 200 {
					s.waiter(t.Context(), "r", user("alice"))
				}
				time.Sleep(time.Second)
				began := time.Now()
				for i := range 10 {
					require.NoError(t, s.try(c.resource, nil, user(fmt.Sprint(i))))
				}
				assert.Equal(t, 90*time.Millisecond, time.Since(began))
			}, paced, c.blocker)
		})
	}
}

func TestSpentClientCannotFillAnotherRulesQueue(t *testing.T) {
	perUser := weir.Hotspot("r", "user").TokenBucket(3, time.Hour)
	for name, quota := range map[string]weir.Rule{"local": perUser, "cluster": perUser.Cluster(cluster.Exact)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSubject(t, weir.WithStore(memstore.New()), weir.WithRules(quota, weir.Flow("r").LeakyBucket(1, time.Second).MaxWait(5*time.Second)))
				require.Equal(t, 3, s.passes(3, "r", user("spent")))
				assert.Len(t, s.waiter(t.Context(), "r", user("spent")), 1, "it was not refused at once")
				for range 50 {
					s.waiter(t.Context(), "r", user("alice"))
				}
				assert.NoError(t, s.try("r", nil, user("bob")))
			})
		})
	}
}

func TestTwoBusyLimitsDoNotStarveACallThatNeedsBoth(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		for _, resource := range []string{"a-", "-b"} {
			for range 100 {
				s.waiter(t.Context(), resource)
			}
			time.Sleep(300 * time.Millisecond)
		}
		both := s.waiter(t.Context(), "a-b")
		for range 100 {
			s.waiter(t.Context(), "a-")
			s.waiter(t.Context(), "-b")
		}
		time.Sleep(105 * time.Second)
		require.Len(t, both, 1)
		assert.NoError(t, <-both)
	},
		weir.Flow("a*").LeakyBucket(1, time.Second).MaxWait(time.Hour).Shared(),
		weir.Flow("*b").LeakyBucket(1, time.Second).MaxWait(time.Hour).Shared())
}

func TestEachRuleBoundsItsOwnPartOfTheWait(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		s.hold("r")
		began, waiters := time.Now(), []<-chan error{s.waiter(t.Context(), "r"), s.waiter(t.Context(), "r"), s.waiter(t.Context(), "r")}
		for _, done := range waiters {
			require.ErrorIs(t, <-done, weir.ErrBlocked)
		}
		assert.Equal(t, time.Second, time.Since(began))
	}, weir.Flow("r").Concurrency(1).MaxWait(time.Second), weir.Flow("r").TokenBucket(100, time.Second).MaxWait(time.Hour))

	guarded(t, func(t *testing.T, s subject) {
		held := []weir.Entry{s.hold("r"), s.hold("r")}
		first, second := s.waiter(t.Context(), "r"), s.waiter(t.Context(), "r")
		time.Sleep(time.Minute)
		held[0].End(weir.Success)
		held[1].End(weir.Success)
		assert.NoError(t, errors.Join(<-first, <-second))
	}, weir.Flow("r").Concurrency(2).MaxWait(time.Hour), weir.Flow("r").LeakyBucket(10, time.Second))
}

func TestWaiterGoesAsSoonAsItsLimitGainsRoom(t *testing.T) {
	limit := func(n int) weir.Rule { return weir.Flow("r").TokenBucket(n, day).MaxWait(day).Named("n") }
	for name, free := range map[string]func(subject, weir.Entry){
		"reset":   func(s subject, _ weir.Entry) { require.NoError(s.t, s.Reset(s.t.Context(), "n", "r")) },
		"settled": func(_ subject, e weir.Entry) { e.Settle(0) },
		"raised":  func(s subject, _ weir.Entry) { s.set(limit(5)) },
		"removed": func(s subject, _ weir.Entry) { s.set() },
		"shadow":  func(s subject, _ weir.Entry) { s.set(weir.Flow("r").TokenBucket(2, day).Named("n").Shadow()) },
	} {
		t.Run(name, func(t *testing.T) {
			guarded(t, func(t *testing.T, s subject) {
				entry := s.hold("r", weir.Cost(2))
				began, done := time.Now(), s.waiter(t.Context(), "r")
				free(s, entry)
				assert.NoError(t, <-done)
				assert.Zero(t, time.Since(began))
			}, limit(2))
		})
	}
}

func TestAllowDoesNotTakeWhatAWaiterNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := weir.NewLimiter(weir.Flow("r").TokenBucket(10, 10*time.Second))
		require.NoError(t, err)
		require.True(t, l.Allow(weir.Cost(10)))
		began, done := time.Now(), make(chan error, 1)
		go func() { done <- l.Wait(t.Context(), weir.Cost(5)) }()
		for range 4 {
			time.Sleep(time.Second)
			assert.False(t, l.Allow())
		}
		assert.NoError(t, <-done)
		assert.Equal(t, 5*time.Second, time.Since(began))
	})
}

func TestCallsThatCannotWaitDoNotStarveOneThatWaitsOut(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		s.hold("r", weir.Cost(5))
		done := make(chan error, 1)
		go func() {
			_, err := weir.Do(t.Context(), s.Guard, "r", func(context.Context) (int, error) { return 0, nil }, weir.Cost(3), weir.WaitOut())
			done <- err
		}()
		load(4*time.Second, 100*time.Millisecond, func() { s.passes(1, "r") })
		require.Len(t, done, 1)
		assert.NoError(t, <-done)
	}, weir.Flow("r").TokenBucket(5, 5*time.Second))
}

func TestSlotOfAKeyFromTheContextIsReleased(t *testing.T) {
	rule := weir.Hotspot("r", "user").Concurrency(1)
	for name, r := range map[string]weir.Rule{"local": rule, "cluster": rule.Cluster(cluster.Exact)} {
		t.Run(name, func(t *testing.T) {
			l, err := weir.NewLimiter(r, weir.WithStore(memstore.New()))
			require.NoError(t, err)
			defer l.Close()
			as := func(name string) context.Context { return weir.ContextWithParams(t.Context(), user(name)) }
			holders := func() []string {
				return slices.DeleteFunc([]string{"a", "b", "c", "d"}, func(name string) bool {
					quota, err := l.Usage(as(name))
					require.NoError(t, err)
					return quota.Used == 0
				})
			}
			require.NoError(t, errors.Join(l.Wait(as("a")), l.Wait(as("b")), l.Wait(as("c")), l.Wait(as("d"))))
			l.ReleaseContext(as("c"))
			l.Release(user("a"))
			assert.Equal(t, []string{"b", "d"}, holders())
			l.Release()
			assert.Equal(t, []string{"d"}, holders())
			l.Release()
			assert.Empty(t, holders())
		})
	}
}

func TestLocalLimiterIsSmall(t *testing.T) {
	heap := func() uint64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return m.HeapAlloc
	}
	limiters := make([]*weir.Limiter, 2000)
	before := heap()
	for i := range limiters {
		limiters[i], _ = weir.NewLimiter(weir.Flow("r").TokenBucket(10, time.Second))
		require.NoError(t, limiters[i].Wait(t.Context()))
	}
	size := (int64(heap()) - int64(before)) / int64(len(limiters))
	assert.Less(t, size, int64(1024))
	runtime.KeepAlive(limiters)
}

func TestTwoAddressesOfOneNetworkAreChargedOnce(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		assert.Equal(t, 3, s.passes(4, "r", weir.ParamValues("ip", []string{"2001:db8::1", "2001:db8::2"})))
	}, weir.Hotspot("r", "ip").TokenBucket(3, time.Hour).MaxWait(time.Second))
}

// Records are pooled, and one that joins a queue has not been to the store yet.
func TestAWaiterKeepsNothingOfAnEarlierCallsDecision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSubject(t, weir.WithStore(memstore.New()), weir.WithRules(
			weir.Flow("leased").TokenBucket(10_000, time.Second).Cluster(cluster.Leased),
			weir.Flow("r").Concurrency(1).MaxWait(time.Hour).Cluster(cluster.Exact)))
		holder := s.hold("r")
		first := s.waiter(t.Context(), "r")
		for range 10 {
			require.Equal(t, 100, s.passes(100, "leased"))
			assert.Error(t, s.run(time.Second, 0))
		}
		holder.Exit(nil)
		assert.NoError(t, <-first)
	})
}
