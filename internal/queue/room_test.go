package queue

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/meter"
)

// world is some limits, and a room in which to wait for them.
type world struct {
	Room
	clock  clock.Clock
	mu     sync.Mutex // makes a take from several limits one step
	limits []*meter.Limiter
	needs  []Need
}

func (w *world) add(algorithm string, limit, capacity int, per, maxWait time.Duration) {
	n := Need{ID: rand.Uint64(), Cost: 1, MaxWait: int64(maxWait)}
	if per == 0 {
		n.Slots = int64(limit)
	}
	w.limits = append(w.limits, meter.New(algorithm, limit, capacity, per, 0, w.clock.Now()).NewLimiter())
	w.needs = append(w.needs, n)
}

// caller needs some of a world's limits.
type caller struct {
	*world
	picks  []int
	onTake func()
}

func (c caller) Spare() int64 { return 0 }
func (c caller) Sleeping()    {}

func (c caller) Delay(i int, now, ahead int64) int64 {
	return c.limits[c.picks[i]].DelayBehind(now, ahead, 1)
}

func (c caller) Take(_ context.Context, t Turn) Answer {
	if c.onTake != nil {
		c.onTake()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.picks {
		if wait := c.Delay(i, t.At, 0); wait > 0 {
			return refusal(i, wait)
		}
	}
	for _, pick := range c.picks {
		c.limits[pick].Take(t.At, 1, 0)
	}
	return Answer{}
}

func (c caller) wait(ctx context.Context) (admitted bool) {
	call := Call{Clock: &c.clock, Limits: c}
	for _, pick := range c.picks {
		call.Needs = append(call.Needs, c.needs[pick])
	}
	a, err := c.Wait(ctx, call, Answer{})
	return err == nil && !a.Refused
}

func (c caller) release() {
	for _, pick := range c.picks {
		if c.needs[pick].Slots > 0 {
			c.limits[pick].Release()
			c.Wake(c.needs[pick].ID)
		}
	}
}

// assertNoneCouldGo checks that each group's head has a reason to sleep.
func (w *world) assertNoneCouldGo(t *testing.T, seed uint64) {
	r := w.open.Load()
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, g := range r.groups {
		head, p := g.head(), &g.places[g.blocker]
		blocked := head.delay(g.blocker, w.clock.Now(), 0) > 0 || p.queue.before(head.arrival)
		assert.True(t, blocked, "seed %d: a call sleeps though its limit has room", seed)
	}
}

func TestRandomCallsNeitherStallNorOverstayNorLeaveATrace(t *testing.T) {
	const maxWait = 3 * time.Second
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			rng, w := rand.New(rand.NewPCG(seed, 1)), &world{clock: clock.New()}
			for range 4 {
				limit, wait := 1+rng.IntN(8), maxWait*time.Duration(rng.IntN(4))/3
				switch algorithm := []string{"token-bucket", "leaky-bucket", "sliding-log", "concurrency"}[rng.IntN(4)]; algorithm {
				case "concurrency":
					w.add(algorithm, limit, limit, 0, wait)
				case "leaky-bucket":
					w.add(algorithm, limit, 1, time.Second, wait)
				default:
					w.add(algorithm, limit, limit, time.Second, wait)
				}
			}
			var wg sync.WaitGroup
			var admitted atomic.Int64
			for range 200 {
				c := caller{world: w, picks: slices.Sorted(slices.Values(rng.Perm(4)[:1+rng.IntN(3)]))}
				leaveAfter, holdFor := time.Duration(rng.Int64N(int64(3*maxWait))), time.Duration(rng.Int64N(1e9))
				wg.Go(func() {
					ctx, cancel := context.WithCancel(t.Context())
					defer time.AfterFunc(leaveAfter, cancel).Stop()
					began := time.Now()
					ok := c.wait(ctx)
					assert.LessOrEqual(t, time.Since(began), min(leaveAfter, maxWait+time.Duration(maxLag)), "seed %d", seed)
					if ok {
						admitted.Add(1)
						time.Sleep(holdFor)
						c.release()
					}
				})
				time.Sleep(time.Duration(rng.Int64N(1e8)))
				synctest.Wait()
				w.assertNoneCouldGo(t, seed)
			}
			wg.Wait()
			r := w.open.Load()
			require.Greater(t, admitted.Load(), int64(10), "seed %d", seed)
			require.True(t, w.Empty() && len(r.groups)+len(r.queues)+len(r.wanted) == 0, "seed %d", seed)
		})
	}
}

func TestLateWakingCostsNoThroughput(t *testing.T) {
	const calls, rate = 2000, 50_000
	for algorithm, capacity := range map[string]int{"leaky-bucket": 1, "sliding-log": rate / 1000} {
		synctest.Test(t, func(t *testing.T) {
			w := &world{clock: clock.New()}
			w.add(algorithm, rate/1000, capacity, time.Millisecond, time.Minute)
			var takes atomic.Int64
			began := time.Now()
			c := caller{world: w, picks: []int{0}, onTake: func() {
				if takes.Add(1)%100 == 0 {
					time.Sleep(1500 * time.Microsecond)
				}
			}}
			var wg sync.WaitGroup
			for range calls {
				wg.Go(func() { assert.True(t, c.wait(t.Context())) })
			}
			wg.Wait()
			assert.InEpsilon(t, rate, calls/time.Since(began).Seconds(), 0.05, algorithm)
		})
	}
}

func TestDurationsIgnoreOutliers(t *testing.T) {
	var d Durations
	assert.Zero(t, d.enough(1e10))
	for _, took := range []int64{1, 800, 800, 800, 800, 800, 800, 800, 800, 800, 800, 800, 800, 1, 1e9, 1e9} {
		d.Add(took)
	}
	assert.Equal(t, []int64{800, 900}, []int64{d.quick(), d.enough(1e10)})
}
