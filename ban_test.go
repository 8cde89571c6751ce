package weir_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/ban"
	"github.com/weir-go/weir/internal/ledger"
	"github.com/weir-go/weir/internal/testkit/fleettest"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// localAndExact runs a test on one guard with the rule, and on two that share it.
func localAndExact(t *testing.T, r weir.HotspotBuilder, others []weir.Rule, test func(t *testing.T, a, b subject)) {
	t.Run("local", func(t *testing.T) {
		guarded(t, func(t *testing.T, s subject) { test(t, s, s) }, append(others, r)...)
	})
	inFleet(t, "exact", 2, append(others, r.Cluster(cluster.Exact)), func(t *testing.T, _ *fleettest.Store, guards []*weir.Guard) {
		test(t, subject{guards[0], t}, subject{guards[1], t})
	})
}

// banModel is one key under a sliding log with a ban.
type banModel struct {
	limit       int
	per, banFor time.Duration
	log         []time.Time
	until       time.Time
}

func (m *banModel) call(now time.Time) (retryAfter time.Duration) {
	for len(m.log) > 0 && now.Sub(m.log[0]) >= m.per {
		m.log = m.log[1:]
	}
	if len(m.log) == m.limit {
		retryAfter = m.log[0].Add(m.per).Sub(now)
		if !now.Before(m.until) {
			m.until = now.Add(m.banFor)
		}
	}
	if retryAfter = max(retryAfter, m.until.Sub(now)); retryAfter == 0 {
		m.log = append(m.log, now)
	}
	return retryAfter
}

func TestBansAgreeWithAModel(t *testing.T) {
	for seed := range uint64(8) {
		shape := banModel{limit: 2 + int(seed%3), per: 200 * time.Millisecond, banFor: []time.Duration{75, 305}[seed%2] * time.Millisecond}
		r, shadow := weir.Hotspot("r", "user").Named("n").SlidingLog(shape.limit, shape.per).BanFor(shape.banFor), seed%4 == 3
		if shadow {
			r = r.Shadow()
		}
		var others []weir.Rule
		if seed >= 4 { // with a second rule, a call looks before it takes
			others = fleetRules(weir.Flow("r").TokenBucket(1e6, time.Second))
		}
		localAndExact(t, r, others, func(t *testing.T, a, b subject) {
			random, models, refused := rand.New(rand.NewPCG(seed, 1)), [...]banModel{shape, shape}, uint64(0)
			for step := range 400 {
				time.Sleep(time.Duration(random.IntN(6)) * 10 * time.Millisecond)
				s, i := []subject{a, b}[random.IntN(2)], random.IntN(len(models))
				m, key := &models[i], user(fmt.Sprint(i))
				if random.IntN(30) == 0 {
					require.NoError(t, s.Reset(t.Context(), "n", "", key))
					*m = shape
				}
				want, got := m.call(time.Now()), time.Duration(0)
				if refusal, ok := errors.AsType[*weir.BlockError](s.try("r", nil, key)); ok {
					quota, _ := refusal.Quota()
					require.Equal(t, time.Until(m.until), quota.Banned, "seed %d step %d", seed, step)
					got = refusal.RetryAfter
				}
				if shadow && want > 0 {
					want, refused = 0, refused+1
				}
				require.Equal(t, want, got, "seed %d step %d", seed, step)
				usage, err := s.Usage(t.Context(), "n", "", key)
				require.NoError(t, err)
				require.Equal(t, len(m.log), usage.Used, "seed %d step %d", seed, step)
				require.Equal(t, max(0, time.Until(m.until)), usage.Banned, "seed %d step %d", seed, step)
			}
			counted := a.Snapshot().Rule("n").Shadowed
			if a != b {
				counted += b.Snapshot().Rule("n").Shadowed
			}
			assert.Equal(t, refused, counted)
			assert.NotZero(t, a.Snapshot().Rule("n").Bans)
		})
	}
}

func TestWhatStartsNoBan(t *testing.T) {
	r := weir.Hotspot("r", "user").Named("n").TokenBucket(1, time.Second).BanFor(time.Hour)
	banned := func(s subject) time.Duration {
		usage, err := s.Usage(context.Background(), "n", "", user("a"))
		require.NoError(s.t, err)
		return usage.Banned
	}
	localAndExact(t, r, fleetRules(weir.Flow("r").SlidingLog(1, time.Minute).PerCall()), func(t *testing.T, a, _ subject) {
		assert.True(t, a.refusal("r", user("a"), weir.Cost(2)).Never)
		assert.Equal(t, 1, a.passes(1, "r", user("b")))
		assert.Equal(t, time.Minute, a.refusal("r", user("a")).RetryAfter)
		assert.Zero(t, banned(a), "another rule refused")
	})
	localAndExact(t, r.MaxWait(1500*time.Millisecond), nil, func(t *testing.T, a, _ subject) {
		assert.Equal(t, 3, a.passes(3, "r", user("a")))
		hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := a.Entry(hurried, "r", user("a"))
		require.ErrorIs(t, err, weir.ErrBlocked)
		assert.Zero(t, banned(a), "waiting, or having no time to")
		first := a.waiter(t.Context(), "r", user("a"))
		assert.Equal(t, time.Hour, a.refusal("r", user("a")).RetryAfter, "a wait past MaxWait")
		assert.ErrorIs(t, <-first, weir.ErrBlocked)
	})
}

func TestOnlyAWholeRefundLiftsABan(t *testing.T) {
	r := weir.Hotspot("r", "user").Calendar(4, weir.Day).BanFor(2 * day)
	localAndExact(t, r, nil, func(t *testing.T, a, b subject) {
		first, second := a.hold("r", user("a"), weir.Cost(2)), a.hold("r", user("a"), weir.Cost(2))
		assert.Equal(t, 2*day, b.refusal("r", user("a")).RetryAfter)
		first.Settle(1)
		assert.Zero(t, b.passes(1, "r", user("a")))
		second.Settle(0)
		assert.Equal(t, 3, b.passes(9, "r", user("a")))
		assert.Equal(t, 2*day, a.refusal("r", user("a"), weir.Cost(0)).RetryAfter)
	})
}

func TestRefundThatOvertakesTheBan(t *testing.T) {
	r := weir.Hotspot("r", "user").SlidingLog(1, time.Minute).BanFor(time.Hour).Cluster(cluster.Exact)
	synctest.Test(t, func(t *testing.T) {
		store := fleettest.NewStore()
		slow := store.Link()
		near, far := newSubject(t, weir.WithRules(r), weir.WithStore(store)), newSubject(t, weir.WithRules(r), weir.WithStore(slow))
		slow.Slow(20 * time.Millisecond)
		good, refused := near.hold("r", user("a")), far.waiter(t.Context(), "r", user("a"))
		time.Sleep(15 * time.Millisecond)
		good.Settle(0)
		require.ErrorIs(t, <-refused, weir.ErrBlocked)
		assert.Equal(t, 1, far.passes(1, "r", user("a")))
		slow.Slow(0)
	})
}

func TestFloodLiftsNoBan(t *testing.T) {
	r := weir.Hotspot("r", "user").TokenBucket(1, time.Second).BanFor(time.Hour).MaxKeys(100)
	for name, r := range map[string]weir.Rule{"local": r, "exact": r.Cluster(cluster.Exact)} {
		synctest.Test(t, func(t *testing.T) {
			s := newSubject(t, weir.WithRules(r), weir.WithStore(memstore.New(memstore.WithMaxKeys(100))))
			require.Equal(t, 1, s.passes(2, "r", user("a")))
			time.Sleep(time.Second)
			keys, calls := 3000, 1
			if name == "local" { // more bans than there is room for
				keys, calls = 70_000, 2
			}
			for i := range keys {
				s.passes(calls, "r", user(fmt.Sprint(i)))
			}
			assert.Equal(t, time.Hour-time.Second, s.refusal("r", user("a")).RetryAfter, name)
		})
	}
}

func TestBanWithNoRoomWarns(t *testing.T) {
	r := weir.Hotspot("r", "user").Named("n").TokenBucket(1, time.Second).BanFor(time.Hour).MaxKeys(ban.MinRoom)
	guarded(t, func(t *testing.T, s subject) {
		warned := func() bool {
			return slices.ContainsFunc(s.Snapshot().Warnings, func(w weir.Warning) bool { return w.Code == "ban-cap" && w.Rule == "n" })
		}
		for i := range ban.MinRoom {
			s.passes(2, "r", user(fmt.Sprint(i)))
		}
		assert.False(t, warned(), "every ban had room")
		require.Equal(t, 1, s.passes(2, "r", user("late")))
		assert.Equal(t, time.Second, s.refusal("r", user("late")).RetryAfter)
		assert.True(t, warned())

		s.set(r.MaxKeys(2 * ban.MinRoom))
		s.passes(1, "r", user("later"))
		assert.Equal(t, time.Hour, s.refusal("r", user("later")).RetryAfter)
		assert.False(t, warned(), "the fix withdraws it")
	}, r)
}

func TestLimitersLogABanWithNoRoom(t *testing.T) {
	var logged strings.Builder
	logger := slog.New(slog.NewTextHandler(&logged, nil))
	defer func(was *slog.Logger, to io.Writer, flags int) {
		slog.SetDefault(was)
		log.SetOutput(to) // SetDefault redirects package log too
		log.SetFlags(flags)
	}(slog.Default(), log.Writer(), log.Flags())
	slog.SetDefault(logger)

	keyed, err := hotspot.NewLimiter(hotspot.Rule{Spec: flow.Spec{Limit: 1, Per: day, BanFor: day}, MaxKeys: new(ban.MinRoom)})
	require.NoError(t, err)
	r := weir.Hotspot("r", "user").TokenBucket(1, day).BanFor(day).MaxKeys(ban.MinRoom)
	local, err := weir.NewLimiter(r)
	require.NoError(t, err)
	conditional, err := weir.NewLimiter(r.Unless("user", "root"))
	require.NoError(t, err)
	defer conditional.Close()
	for name, allow := range map[string]func(key string) bool{
		"hotspot":     func(key string) bool { return keyed.Allow(hotspot.Key{Value: key}, 1) },
		"local":       func(key string) bool { return local.Allow(user(key)) },
		"conditional": func(key string) bool { return conditional.Allow(user(key)) },
	} {
		logged.Reset()
		for i := range ban.MinRoom + 2 {
			require.Equal(t, i > ban.MinRoom, logged.Len() > 0, name)
			allow(fmt.Sprint(i))
			allow(fmt.Sprint(i))
		}
		assert.Equal(t, 1, strings.Count(logged.String(), "code=ban-cap"), name)
	}
}

func TestBanFollowsItsRule(t *testing.T) {
	r := weir.Flow("tenant:*").TokenBucket(1, time.Second)
	guarded(t, func(t *testing.T, s subject) {
		s.passes(1, "tenant:a")
		s.set(r.BanFor(time.Hour))
		assert.Equal(t, time.Hour, s.refusal("tenant:a").RetryAfter)
		for i := range 15_000 { // past the cap on resources
			require.Equal(t, 1, s.passes(2, fmt.Sprint("tenant:", i)))
		}
		time.Sleep(time.Minute)
		s.set(r.BanFor(time.Second))
		assert.Zero(t, s.passes(1, "tenant:a")+s.passes(1, "tenant:14999"))
		s.set(r)
		assert.Equal(t, 1, s.passes(1, "tenant:a"))
	}, r)
}

func TestBansDoNotComeBackWithBanFor(t *testing.T) {
	r := weir.Hotspot("r", "user").TokenBucket(1, time.Second).Cluster(cluster.Exact)
	for name, down := range map[string]bool{"up": false, "down": true} {
		inFleet(t, name, 2, fleetRules(r.BanFor(time.Hour)), func(t *testing.T, store *fleettest.Store, guards []*weir.Guard) {
			const keys = 3 * ledger.SyncBatch
			set := func(r weir.Rule) {
				for _, g := range guards {
					require.NoError(t, g.SetRules(r))
				}
				time.Sleep(5 * time.Second)
			}
			for i := range keys {
				require.Equal(t, 1, subject{guards[i%2], t}.passes(2, "r", user(fmt.Sprint(i))))
			}
			if down {
				store.Fail(errDown)
				time.Sleep(5 * time.Second)
			}
			set(r)
			store.Mend()
			time.Sleep(5 * time.Second)
			set(r.BanFor(time.Hour))
			for i := range keys {
				require.Equal(t, 1, subject{guards[i/2%2], t}.passes(2, "r", user(fmt.Sprint(i))), i)
			}
			time.Sleep(5 * time.Second)
			assert.Zero(t, fleetPasses(t, guards, 2, "r", user("0")), "a new ban holds")
			assert.Zero(t, guards[0].Snapshot().Store.LostKeys)
		})
	}
}

func TestBansThroughAnOutage(t *testing.T) {
	r := fleetRules(weir.Hotspot("r", "user").SlidingLog(20, time.Second).BanFor(time.Hour).Cluster(cluster.Exact))
	for size := 1; size <= 2; size++ {
		inFleet(t, fmt.Sprint(size), size, r, func(t *testing.T, store *fleettest.Store, guards []*weir.Guard) {
			s := subject{guards[0], t}
			require.Equal(t, 20, s.passes(21, "r", user("before")))
			time.Sleep(2 * time.Second)
			store.Fail(errDown)
			assert.Equal(t, time.Hour-2*time.Second, s.refusal("r", user("before")).RetryAfter)
			assert.Equal(t, 20/size, s.passes(30, "r", user("during")))
			time.Sleep(2 * time.Second)
			assert.Equal(t, time.Hour-2*time.Second, s.refusal("r", user("during")).RetryAfter)
			store.Mend()
			time.Sleep(5 * time.Second)
			assert.Equal(t, size-1, s.passes(1, "r", user("during")), "only the whole limit's ban is written back")
			assert.Zero(t, fleetPasses(t, guards, 2, "r", user("before")))
			time.Sleep(time.Second)
			store.Wipe()
			assert.Zero(t, fleetPasses(t, guards, 4, "r", user("before")), "a lost ban is put back")
			time.Sleep(5 * time.Second)
			fresh := newSubject(t, weir.WithRules(r...), weir.WithStore(store))
			assert.InDelta(t, time.Hour-15*time.Second, fresh.refusal("r", user("before")).RetryAfter, float64(time.Millisecond))
		})
	}
}

func TestBansOnRedis(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	for name, opts := range map[string][]redisstore.Option{"linked": nil, "sharded": {redisstore.WithShardingProxy()}} {
		join := func() subject {
			return newSubject(t, weir.WithStore(redisstore.New(client, name, opts...), cluster.WithTimeout(time.Minute)),
				weir.WithRules(weir.Hotspot("r", "user").Named("n").SlidingLog(3, day).BanFor(300*day).Cluster(cluster.Exact)))
		}
		a, b := join(), join()
		assert.Equal(t, 1, a.passes(1, "r", user("good")))
		assert.Empty(t, client.Keys(t.Context(), "weir:"+name+":*:ban*").Val())
		partly, wholly := a.hold("r", user("a"), weir.Cost(2)), a.hold("r", user("a"))
		assert.Equal(t, 300*day, b.refusal("r", user("a")).RetryAfter, name)
		partly.Settle(1)
		for range 2 {
			assert.InDelta(t, 300*day, a.refusal("r", user("a")).RetryAfter, float64(time.Minute), name)
		}
		wholly.Settle(0)
		assert.Equal(t, 2, b.passes(4, "r", user("a")), name)
		require.NoError(t, a.Reset(t.Context(), "n", "", user("a")))
		assert.Equal(t, 3, b.passes(4, "r", user("a")), name)
		assert.Zero(t, b.Snapshot().Store.LostKeys, name)
	}
}

func TestLimitersBan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, spec := t.Context(), flow.Spec{Limit: 1, Per: time.Second, BanFor: time.Minute}
		plain, err := flow.NewLimiter(spec)
		require.NoError(t, err)
		keyed, err := hotspot.NewLimiter(hotspot.Rule{Spec: spec})
		require.NoError(t, err)
		made, err := weir.NewLimiter(weir.Hotspot("r", "user").TokenBucket(1, time.Second).BanFor(time.Minute))
		require.NoError(t, err)
		member, err := cluster.Join(memstore.New())
		require.NoError(t, err)
		defer member.Close()
		shared, err := member.NewLimiter("r", spec)
		require.NoError(t, err)
		key := hotspot.Key{Value: "a"}
		for name, l := range map[string]struct {
			allow func() bool
			wait  func() error
			reset func()
		}{
			"flow":    {func() bool { return plain.Allow(1) }, func() error { return plain.Wait(ctx, 1) }, plain.Reset},
			"hotspot": {func() bool { return keyed.Allow(key, 1) }, func() error { return keyed.Wait(ctx, key, 1) }, func() { keyed.Reset(key) }},
			"weir":    {func() bool { return made.Allow(user("a")) }, func() error { return made.Wait(ctx, user("a")) }, func() { _ = made.Reset(ctx, user("a")) }},
			"cluster": {func() bool { return shared.Take(ctx, "a", 1) == nil }, func() error { return shared.Wait(ctx, "a", 1) }, func() { _ = shared.Reset(ctx, "a") }},
		} {
			start := time.Now()
			require.True(t, l.allow(), name)
			require.NoError(t, l.wait(), name)
			require.False(t, l.allow(), name)
			time.Sleep(30 * time.Second)
			require.False(t, l.allow(), name)
			require.NoError(t, l.wait(), name)
			assert.Equal(t, time.Minute+time.Second, time.Since(start), name)
			require.False(t, l.allow(), name)
			l.reset()
			assert.True(t, l.allow(), name)
		}
	})
}

func TestBanMistakes(t *testing.T) {
	f := weir.Flow("r").TokenBucket(1, time.Second)
	for want, r := range map[string]weir.Rule{
		"want 1ms to 366d":         f.BanFor(-time.Second),
		"want exact with ban_for":  f.BanFor(time.Second).Cluster(cluster.Split),
		"want it only with a rate": weir.Flow("r").Concurrency(1).BanFor(time.Second),
	} {
		_, err := weir.Collect(r)
		assert.ErrorContains(t, err, want)
	}
}
