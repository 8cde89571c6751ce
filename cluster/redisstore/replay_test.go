package redisstore

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ledger"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// twins is a store and a ledger on one clock, which the test moves.
type twins struct {
	*testing.T
	store  *Store
	client *redis.Client
	ledger *ledger.Ledger
	now    time.Time
}

// timeless returns a client that may not use TIME, so that scripts take the
// caller's clock.
func timeless(t *testing.T) *redis.Client {
	server := redistest.Start(t)
	require.NoError(t, server.Client().Do(t.Context(), "acl", "setuser", "default", "-time").Err())
	return server.Client()
}

func newTwins(t *testing.T, client *redis.Client) *twins {
	w := &twins{T: t, store: New(client, t.Name()), client: client, now: time.UnixMicro(1_800_000_000_123_456)}
	w.ledger = ledger.NewOn(func(now int64) int64 { return now }, 1000)
	w.store.now = func() time.Time { return w.now }
	w.store.margin = time.Hour // keys expire by the real clock
	return w
}

func (w *twins) lua(ops ...driver.Op) []driver.Result {
	w.Helper()
	results, err := w.store.Do(w.Context(), ops)
	require.NoError(w, err)
	for _, r := range results {
		require.Empty(w, r.Err)
	}
	return results
}

// agree allows for Redis's coarser clock, and for the precision of a double.
func agree(t *testing.T, want, got driver.Result, step string) {
	t.Helper()
	for _, d := range [][2]time.Duration{{want.Wait, got.Wait}, {want.Usage.Reset, got.Usage.Reset}} {
		require.InDelta(t, d[0], d[1], 1e4+float64(d[0])*1e-7, "%s\n go: %+v\nlua: %+v", step, want, got)
	}
	require.InDelta(t, want.Ticket.Span, got.Ticket.Span, 1e-3, step)
	if u := got.Usage; u.Limit > 0 && u.Per > 0 && max(want.Usage.Used-u.Used, u.Used-want.Usage.Used) == 1 {
		// On the edge of a whole token, the two may round apart.
		interval := float64(u.Per) / float64(u.Limit)
		if math.Abs(float64(u.Reset)-interval*float64(min(u.Used, want.Usage.Used))) < 2e3 {
			want.Usage.Used, want.Usage.Remaining = u.Used, u.Remaining
			want.Usage.Refill = u.Refill
		}
	}
	require.InDelta(t, want.Usage.Refill, got.Usage.Refill, 1e4+float64(want.Usage.Reset)*1e-7, "%s\n go: %+v\nlua: %+v", step, want, got)
	want.Usage.Refill = got.Usage.Refill
	want.Wait, want.Usage.Reset, want.Ticket, want.History = got.Wait, got.Usage.Reset, got.Ticket, got.History
	require.Equal(t, want, got, step)
}

type tickets struct {
	op        driver.Op
	goT, luaT driver.Ticket
}

func TestScriptsAgreeWithGo(t *testing.T) {
	t.Parallel()
	client := timeless(t)
	for _, algorithm := range []flow.Algorithm{
		flow.TokenBucket, flow.LeakyBucket, flow.FixedWindow, flow.SlidingWindow, flow.SlidingLog, flow.Calendar, flow.Concurrency,
	} {
		for seed := range uint64(seeds) {
			t.Run(fmt.Sprint(algorithm, seed), func(t *testing.T) { replay(newTwins(t, client), algorithm, seed) })
		}
	}
}

const seeds = 12

// randomLimits returns a limit, and in every other run two more to move between.
func randomLimits(random *rand.Rand, algorithm flow.Algorithm, seed uint64) []driver.Limit {
	spec := flow.Spec{Algorithm: algorithm, Limit: 1 + random.IntN(40)}
	if algorithm == flow.Calendar {
		spec.Period = []flow.Period{flow.Day, flow.Week, flow.Month, flow.Year}[seed/2%4]
		spec.TimeZone = []string{"", "America/Santiago", "Australia/Lord_Howe"}[seed%3]
	} else if algorithm != flow.Concurrency {
		spec.Per = []time.Duration{time.Second, 7777 * time.Millisecond, time.Minute, 30 * 24 * time.Hour}[random.IntN(4)]
	}
	if familyOf(algorithm) == buckets {
		if random.IntN(2) == 0 {
			spec.Burst = new(1 + random.IntN(50))
		}
		if seed%3 == 2 {
			spec.WarmUp = 3 * spec.Per
		}
	}
	limits := []driver.Limit{driver.LimitOf(spec)}
	if seed%2 == 1 {
		limits = append(limits, driver.LimitOf(spec.WithLimit(random.IntN(4))), driver.LimitOf(spec.WithLimit(3*spec.Limit)))
	}
	return limits
}

func replay(w *twins, algorithm flow.Algorithm, seed uint64) {
	random := rand.New(rand.NewPCG(seed, uint64(len(algorithm))))
	limits := randomLimits(random, algorithm, seed)
	limit, scale := limits[0], float64(max(time.Second, w.ledger.Per(w.now.UnixNano(), &limits[0])))
	span := func(periods float64) time.Duration {
		return time.Duration(random.Float64() * periods * scale).Truncate(time.Microsecond)
	}
	var granted []tickets
	for round := range 150 {
		w.now = w.now.Add(span([]float64{0, 0.01, 0.05, 0.1, 0.3, 1.5}[random.IntN(6)]))
		var ops, goOps []driver.Op
		for left := random.IntN(6); left >= 0; left-- {
			if random.IntN(8) == 0 {
				limit = limits[random.IntN(len(limits))]
			}
			op := driver.Op{Verb: driver.Take, Key: fmt.Sprint(random.IntN(2)), Limit: limit, Cost: int64(random.IntN(2 + limit.Limit/3))}
			if random.IntN(3) == 0 && algorithm != flow.Calendar {
				op.Patience = span(2)
			}
			if algorithm == flow.Concurrency {
				op.Ticket.Holder, op.TTL = fmt.Sprint(random.IntN(60)), time.Millisecond+span(9)
			}
			inGo := op
			switch n := random.IntN(40); {
			case round%3 == 0:
				op.Linked = left > 0 && n < 20 && !slices.ContainsFunc(ops, func(o driver.Op) bool { return o.Linked })
				if len(ops) > 0 && ops[len(ops)-1].Linked {
					op.Key = ops[len(ops)-1].Key + "linked"
				}
				inGo = op
			case n == 20 && algorithm != flow.Concurrency:
				op.Verb, op.TTL = driver.Restore, limit.Per
				if algorithm == flow.Calendar {
					op.TTL = span(1)
				}
				inGo = op
			case (n < 6 || seed%4 == 0 && n >= 24) && len(granted) > 0:
				i := len(granted) - 1 - random.IntN(min(len(granted), 5))
				g, part := granted[i], []float64{1, 0.5}[random.IntN(2)]
				granted = append(granted[:i], granted[i+1:]...)
				op = driver.Op{Verb: driver.Refund, Key: g.op.Key, Limit: limit, Ticket: g.luaT}
				inGo = op
				inGo.Ticket = g.goT
				op.Ticket.Span, inGo.Ticket.Span = op.Ticket.Span*part, inGo.Ticket.Span*part
				op.Ticket.Settled, inGo.Ticket.Settled = part < 1, part < 1
			case n < 14:
				op.Verb = []driver.Verb{driver.Charge, driver.Charge, driver.Read, driver.Read, driver.Reset}[random.IntN(5)]
				inGo = op
			case n < 20 && (algorithm == flow.TokenBucket || algorithm == flow.FixedWindow):
				op.Verb, op.Most = driver.Lease, op.Cost+int64(random.IntN(60))
				inGo = op
			}
			ops, goOps = append(ops, op), append(goOps, inGo)
			for op.Verb == driver.Take && !op.Linked && random.IntN(3) == 0 { // as on a hot key
				ops, goOps = append(ops, op), append(goOps, inGo)
			}
		}
		want := make([]driver.Result, len(ops))
		w.ledger.DoBatch(w.now.UnixNano(), goOps, want)
		for i, got := range w.lua(ops...) {
			agree(w.T, want[i], got, fmt.Sprintf("round %d: %+v", round, ops[i]))
			if got.OK && (ops[i].Verb == driver.Take || ops[i].Verb == driver.Lease) {
				granted = append(granted, tickets{ops[i], want[i].Ticket, got.Ticket})
			}
		}
		if round%10 == 0 {
			w.ttlCovers(ops[len(ops)-1], want[len(want)-1].Usage)
		}
	}
}

func (w *twins) ttlCovers(op driver.Op, usage flow.Usage) {
	if usage.Used > 0 && op.Verb != driver.Read {
		ttl := w.client.PTTL(w.Context(), w.store.key(&op)).Val()
		require.Greater(w, ttl, usage.Reset+w.store.margin-time.Minute, "%+v", op)
	}
}

func take(spec flow.Spec, cost int64) driver.Op {
	return driver.Op{Verb: driver.Take, Key: string(spec.Algorithm) + "k", Limit: driver.LimitOf(spec), Cost: cost}
}

// Where scripts may not read Redis's clock, they get each instance's.
func TestClockBehindMintsNothing(t *testing.T) {
	t.Parallel()
	w := newTwins(t, timeless(t))
	for _, algorithm := range []flow.Algorithm{flow.TokenBucket, flow.FixedWindow, flow.SlidingWindow, flow.SlidingLog} {
		op, start, passed := take(flow.Spec{Algorithm: algorithm, Limit: 5, Per: time.Second}, 1), w.now.Truncate(time.Second), 0
		for i := range 1000 {
			w.now = start.Add(time.Duration(i)*10*time.Millisecond - time.Duration(i%2)*2*time.Second)
			if w.lua(op)[0].OK && i >= 200 {
				passed++
			}
		}
		assert.InDelta(t, 40, passed, 1, algorithm)
	}
}

func TestRatesHold(t *testing.T) {
	t.Parallel()
	w := newTwins(t, timeless(t))
	for _, c := range []struct {
		limit, cost int
		per         time.Duration
	}{{1, 1, 30 * 24 * time.Hour}, {3, 1, time.Second}, {50_000, 1, time.Second}, {1e9, 1500, time.Second}} {
		op := take(flow.Spec{Algorithm: flow.LeakyBucket, Limit: c.limit, Per: c.per}, int64(c.cost))
		op.Key, op.Patience = fmt.Sprint(c), flow.MaxWait
		var last driver.Result
		calls := min(2000, int(float64(flow.MaxWait)/float64(c.per)*float64(c.limit)))
		for range calls {
			last = w.lua(op)[0]
		}
		assert.InEpsilon(t, float64(calls-1)*float64(c.cost)*float64(c.per)/float64(c.limit), float64(last.Wait), 0.001, c)
	}
}

func TestLongLog(t *testing.T) {
	t.Parallel()
	w := newTwins(t, timeless(t))
	const limit = int(flow.MaxLimit)
	op := take(flow.Spec{Algorithm: flow.SlidingLog, Limit: limit, Per: time.Second}, int64(limit/1000))
	var tickets []driver.Ticket
	// The running sum wraps on the way.
	for i := range 6000 {
		w.now = w.now.Add(time.Millisecond)
		r := w.lua(op)[0]
		require.True(t, r.OK, i)
		require.Equal(t, min(i+1, 1000)*int(op.Cost), r.Usage.Used, i)
		tickets = append(tickets, r.Ticket)
	}
	refund := driver.Op{Verb: driver.Refund, Key: op.Key, Limit: op.Limit, Ticket: tickets[5400]}
	results := w.lua(refund, op, op)
	assert.True(t, results[1].OK, "a refund deep in the log frees its cost")
	assert.False(t, results[2].OK)
	w.now = w.now.Add(time.Second / 2)
	op.Verb = driver.Read
	assert.Equal(t, 501*int(op.Cost), w.lua(op)[0].Usage.Used)
}

func TestSpoiledKeyFailsAlone(t *testing.T) {
	t.Parallel()
	w := newTwins(t, timeless(t))
	good := take(flow.Spec{Algorithm: flow.FixedWindow, Limit: 5, Per: time.Hour}, 1)
	spoiled := good
	spoiled.Key = "spoiled"
	require.NoError(t, w.client.Set(t.Context(), w.store.prefix+"w:spoiled", "text", 0).Err())
	results, err := w.store.Do(t.Context(), []driver.Op{spoiled, good, spoiled, good})
	require.NoError(t, err)
	for i, r := range results {
		assert.Equal(t, i%2 == 0, strings.Contains(r.Err, "WRONGTYPE"), r.Err)
		assert.Equal(t, []int{0, 1, 0, 2}[i], r.Usage.Used)
	}
}
