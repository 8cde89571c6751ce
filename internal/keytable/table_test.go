package keytable_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

func hourly(limit int) keytable.Rule {
	return keytable.Rule{Param: "user", Spec: flow.Spec{Limit: limit, Per: time.Hour}}
}

func drain(table *keytable.Table, value, plan string) (n int) {
	for allow(table, value, plan, start) {
		n++
	}
	return n
}

func key(table *keytable.Table, value string) *keytable.Key {
	k := keytable.Key{Value: value}
	table.HashKey(&k, 0)
	return &k
}

func allow(table *keytable.Table, value, plan string, now int64) bool {
	k := key(table, value)
	k.Plan = plan
	return table.Take(k, now, 1, 0).OK()
}

func TestFloodNeitherFreesAnExhaustedKeyNorLocksOutANewOne(t *testing.T) {
	for _, a := range []flow.Algorithm{flow.TokenBucket, flow.FixedWindow, flow.SlidingWindow, flow.SlidingLog} {
		for _, c := range []struct{ limit, maxKeys int }{{5, 2}, {5, 100}, {5, 5000}, {1, 1000}} {
			t.Run(fmt.Sprint(a, c), func(t *testing.T) {
				r := hourly(c.limit)
				r.Algorithm, r.MaxKeys = a, &c.maxKeys
				table := keytable.New(r, start)
				require.Equal(t, c.limit, drain(table, "hot", ""))
				for i := range 3 * c.maxKeys {
					require.True(t, allow(table, strconv.Itoa(i), "", start+int64(i)))
				}
				assert.False(t, allow(table, "hot", "", start+1e6))
				stats := table.Stats(start)
				assert.LessOrEqual(t, stats.Keys, c.maxKeys)
				assert.EqualValues(t, 3*c.maxKeys+1-stats.Keys, stats.Evicted)
			})
		}
	}
}

func TestRecoveredKeysMakeRoomAtNoLoss(t *testing.T) {
	r := hourly(1)
	r.MaxKeys = new(100)
	table := keytable.New(r, start)
	for i := range int64(5000) {
		allow(table, strconv.FormatInt(i, 10), "", start+i*int64(time.Minute))
	}
	assert.Zero(t, table.Stats(start).Evicted)
}

// The weakness of a bounded table: with every key exhausted, one has to go.
func TestExhaustedKeysGoWhenThereAreNoOthers(t *testing.T) {
	r := hourly(2)
	r.MaxKeys = new(1)
	table := keytable.New(r, start)
	assert.Equal(t, []int{2, 2, 2}, []int{drain(table, "a", ""), drain(table, "b", ""), drain(table, "a", "")})
	assert.EqualValues(t, 2, table.Stats(start).Evicted)
}

func TestKeysInFlightAreNeverDropped(t *testing.T) {
	table := keytable.New(keytable.Rule{Spec: flow.Spec{Algorithm: flow.Concurrency, Limit: 1}, MaxKeys: new(10)}, start)
	for _, want := range []bool{true, false} {
		for i := range 100 {
			require.Equal(t, want, allow(table, strconv.Itoa(i), "", start))
		}
	}
	for i := range 10_000 {
		k := key(table, "once"+strconv.Itoa(i))
		table.Take(k, start, 1, 0)
		table.Release(k)
	}
	assert.Less(t, table.Stats(start).Keys, 300)
}

func TestPlansAndOverrides(t *testing.T) {
	r := hourly(2)
	r.LimitBy, r.Limits, r.Overrides = "plan", map[string]int{"pro": 10}, map[string]int{"vip": 20, "banned": 0}
	table := keytable.New(r, start)
	assert.Equal(t, 2, drain(table, "a", "unknown"))
	assert.Equal(t, 8, drain(table, "a", "pro"))
	assert.Zero(t, drain(table, "a", "")+drain(table, "a", "pro"), "a change of plan minted tokens")
	assert.Equal(t, 20, drain(table, "vip", "pro"))
	assert.Zero(t, drain(table, "banned", "pro"))

	r.Limits, r.Overrides = map[string]int{"basic": 1, "pro": 15}, map[string]int{"b": 4, "vip": 21}
	drain(table, "b", "")
	table.Update(r, start)
	assert.Equal(t, 4, table.Usage(key(table, "b"), start).Limit)
	assert.Equal(t, 15, table.Usage(key(table, "a"), start).Limit)
	assert.Equal(t, []int{5, 2, 1}, []int{drain(table, "a", "pro"), drain(table, "b", ""), drain(table, "vip", "")})
}

func TestAddressesAreGrouped(t *testing.T) {
	r := hourly(1)
	r.Param, r.Overrides = "ip", map[string]int{"2001:db8:0:9::1": 3}
	table := keytable.New(r, start)
	for _, c := range []struct {
		value string
		want  int
	}{
		{"10.0.0.1", 1}, {"::ffff:10.0.0.1", 0}, {"10.0.0.1:443", 0}, {"10.0.0.2", 1},
		{"2001:db8::1", 1}, {"[2001:DB8::ffff]:80", 0}, {"2001:db8:0:1::1", 1}, {"2001:db8:0:9::77", 3},
	} {
		assert.Equal(t, c.want, drain(table, c.value, ""), c.value)
	}
	assert.Contains(t, table.Stats(start).Hottest, keytable.Hot{Value: "2001:db8::/64", Calls: 3, Refused: 2})
}

// Each key must behave as a limiter of its own would, through growth, sweeps
// and changes of rule.
func TestTableMatchesALimiterForEachKey(t *testing.T) {
	for _, a := range []flow.Algorithm{flow.TokenBucket, flow.LeakyBucket, flow.FixedWindow, flow.SlidingWindow, flow.SlidingLog} {
		t.Run(string(a), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 1))
			r := keytable.Rule{Spec: flow.Spec{Algorithm: a, Limit: 4, Per: 40 * time.Second}, MaxKeys: new(500)}
			table, now := keytable.New(r, start), start
			limiters := make([]*meter.Limiter, 400)
			for i := range limiters {
				limiters[i] = compile.Meter(r.Spec, now).NewLimiter()
			}
			for step := range 20_000 {
				now += rng.Int64N(int64(100 * time.Millisecond))
				if step%1000 == 999 {
					r.Limit = 2 << rng.IntN(3)
					table.Update(r, now)
					for _, l := range limiters {
						l.SetMeter(compile.Meter(r.Spec, now), now)
					}
				}
				i, cost, patience := rng.IntN(1+rng.IntN(len(limiters))), 1+rng.Int64N(2), rng.Int64N(int64(r.Per))
				k := key(table, strconv.Itoa(i))
				got, want := table.Take(k, now, cost, patience), limiters[i].Take(now, cost, patience)
				require.Equal(t, want.Wait, got.Wait, "step %d", step)
				if got.OK() && rng.IntN(4) == 0 {
					table.Refund(k, now, meter.Claim{Grant: got})
					limiters[i].Refund(now, meter.Claim{Grant: want})
				}
			}
		})
	}
}

func TestUpdateUnderLoadLosesNoCharge(t *testing.T) {
	table := keytable.New(hourly(10), start)
	var admitted atomic.Int64
	drainAll := func() {
		for i := range 2000 {
			admitted.Add(int64(drain(table, strconv.Itoa(i), "")))
		}
	}
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(drainAll)
	}
	for i := range 20 {
		r := hourly(10)
		r.Algorithm, r.MaxKeys = []flow.Algorithm{flow.TokenBucket, flow.SlidingLog}[i%2], new(5000<<(i%5))
		table.Update(r, start)
	}
	wg.Wait()
	drainAll()
	assert.EqualValues(t, 20_000, admitted.Load())
}

func TestHottestStandOutOfAFlood(t *testing.T) {
	table, long := keytable.New(hourly(5), start), strings.Repeat("é", 1000)
	for i := range 100_000 {
		value := strconv.Itoa(i)
		if i%5 == 0 {
			value = "hot"
		} else if i%20 == 1 {
			value = long
		}
		allow(table, value, "", start)
	}
	hottest := table.Stats(start).Hottest
	assert.Equal(t, []string{"hot", long[:60] + "…?" + long[:32]}, []string{hottest[0].Value, hottest[1].Value})
	assert.InEpsilon(t, 20_000, hottest[0].Calls, 0.3)
	assert.InEpsilon(t, 20_000, hottest[0].Refused, 0.3)
	assert.Empty(t, table.Stats(start+int64(time.Hour)).Hottest)
}
