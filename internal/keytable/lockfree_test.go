package keytable

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/flow"
)

const epoch = int64(1e18)

func daily(limit, maxKeys int) Rule {
	return Rule{Spec: flow.Spec{Limit: limit, Per: 24 * time.Hour}, MaxKeys: &maxKeys}
}

func (t *Table) keyFor(value, plan string) *Key {
	k := &Key{Value: value, Plan: plan}
	t.HashKey(k, 0)
	return k
}

func TestKnownBucketIsDecidedWhileItsShardIsLocked(t *testing.T) {
	r := daily(2, 100)
	r.LimitBy, r.Limits = "plan", map[string]int{"pro": 3}
	table := New(r, epoch)
	k := table.keyFor("alice", "pro")
	require.True(t, table.Take(k, epoch, 1, 0).OK())

	defer table.lock(k).mu.Unlock()
	assert.True(t, table.Take(k, epoch, 2, 0).OK())
	assert.False(t, table.Take(k, epoch, 1, 0).OK())
	assert.Equal(t, int64(8*time.Hour), table.Delay(k, epoch, 1))
}

// Callers race for a few keys while one disturbance runs without pause. The clock
// stands still, so a lost charge or a doubled one changes what a key admits.
func TestRacingCallersGetExactlyTheLimit(t *testing.T) {
	const limit, keys, callers, maxKeys = 10_000, 3, 3, 200
	rule := func(limit int) Rule {
		r := daily(limit, maxKeys)
		r.LimitBy, r.Limits = "plan", map[string]int{"small": limit / 2}
		return r
	}
	for name, disturb := range map[string]func(table *Table, i int){
		"growth and eviction": func(table *Table, i int) { table.Take(table.keyFor("flood"+strconv.Itoa(i), ""), epoch, 1, 0) },
		"rule changes":        func(table *Table, i int) { table.Update(rule(limit>>(i%2)), epoch) },
		"plan changes":        func(table *Table, i int) { table.Delay(table.keyFor(strconv.Itoa(i%keys), "small"), epoch, 1) },
		"rebuilds": func(table *Table, _ int) {
			s := table.lock(table.keyFor("0", ""))
			defer s.mu.Unlock()
			s.buckets.rebuild(minSlots)
		},
	} {
		t.Run(name, func(t *testing.T) {
			table := New(rule(limit), epoch)
			var admitted [keys]atomic.Int64
			call := func(key int, cost int64) bool {
				ok := table.Take(table.keyFor(strconv.Itoa(key), ""), epoch, cost, 0).OK()
				if ok {
					admitted[key].Add(cost)
				}
				return ok
			}
			for key := range keys {
				call(key, 2) // more than a key of the flood has used
			}
			var running atomic.Int32
			var wg sync.WaitGroup
			running.Store(callers)
			for seed := range uint64(callers) {
				wg.Go(func() {
					defer running.Add(-1)
					rng := rand.New(rand.NewPCG(seed, 1))
					for range limit * keys / callers / 2 {
						call(rng.IntN(keys), 1+rng.Int64N(2))
					}
				})
			}
			for i := 0; running.Load() > 0; i++ {
				disturb(table, i)
			}
			wg.Wait()
			table.Update(rule(limit), epoch)
			for key := range keys {
				left := table.Usage(table.keyFor(strconv.Itoa(key), "base"), epoch).Remaining
				assert.EqualValues(t, limit, admitted[key].Load()+int64(left))
			}
		})
	}
}

// A sweep picks a key because it is idle, and a call may charge it just then.
func TestSweepKeepsAKeyThatWasChargedUnderIt(t *testing.T) {
	table := New(daily(1, 100), epoch)
	k := table.keyFor("alice", "")
	table.Take(k, epoch, 0, 0)

	s := table.lock(k)
	picked := s.buckets.get(k.hash)
	require.True(t, s.buckets.idle(picked, &picked.state, epoch))
	require.True(t, table.Take(k, epoch, 1, 0).OK())
	s.buckets.drop(picked, rankIdle, epoch)
	s.mu.Unlock()
	assert.False(t, table.Take(k, epoch, 1, 0).OK())
}

// A call may be held up for any time between finding its slot and charging it.
func TestStaleSlotCannotBeCharged(t *testing.T) {
	r := daily(5, 1)
	r.LimitBy, r.Limits = "plan", map[string]int{"pro": 50}
	for name, meanwhile := range map[string]func(*Table){
		"eviction":    func(table *Table) { table.Take(table.keyFor("bob", ""), epoch, 1, 0) },
		"plan change": func(table *Table) { table.Take(table.keyFor("alice", "pro"), epoch, 1, 0) },
		"rule change": func(table *Table) { table.Update(r, epoch) },
	} {
		table := New(r, epoch)
		k, gen := table.keyFor("alice", ""), table.current.Load()
		table.Take(k, epoch, 1, 0)
		stale := gen.place(k.hash).Load().bucket(k.hash, 0)
		meanwhile(table)
		_, live := stale.state.TryTake(gen.tiers.meters[0], epoch, 1)
		assert.False(t, live, name)
	}
}

func TestBucketKeyTakesAtMost48Bytes(t *testing.T) {
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	before, table := heap(), New(daily(5, DefaultMaxKeys), epoch)
	for keys := 1; keys <= 120_000; keys++ {
		table.Take(table.keyFor(strconv.Itoa(keys), ""), epoch, 1, 0)
		if keys >= 50_000 && keys%10_000 == 0 {
			assert.LessOrEqual(t, (heap()-before)/float64(keys), 48.0, "%d keys", keys)
		}
	}
	runtime.KeepAlive(table)
}
