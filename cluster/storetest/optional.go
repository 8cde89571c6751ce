package storetest

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

// call returns linked takes under each algorithm, of which the one at tight has a
// limit of 2 and the others of 100.
func call(tight int, holder string) (ops []driver.Op) {
	for i, a := range append(rates(), flow.Concurrency) {
		limit := 100
		if i == tight {
			limit = 2
		}
		o := slot(driver.Take, limit, holder)
		if a != flow.Concurrency {
			o = op(driver.Take, a, limit, long, 1)
		}
		o.Key, o.Linked = fmt.Sprint(o.Key, tight), a != flow.Concurrency
		ops = append(ops, o)
	}
	return ops
}

func (s suite) used(o driver.Op) int {
	o.Verb, o.Linked = driver.Read, false
	return s.do(o).Usage.Used
}

func linkedTakes(s suite) {
	for tight := range call(0, "") {
		for _, holder := range []string{"a", "b"} {
			ops := call(tight, holder)
			assert.Equal(s, len(ops), admitted(s.batch(ops...)))
		}
		ops := call(tight, "c")
		for i, r := range s.batch(ops...) {
			want := 2
			if r.OK {
				want++
			}
			assert.Equal(s, i == tight, r.Wait > 0, "only the full limit has a wait")
			assert.Equal(s, want, s.used(ops[i]), "a take is charged exactly when it is OK")
		}
	}
}

func linkedTakesAreAtomic(s suite) {
	for tight := range call(0, "") {
		var wg sync.WaitGroup
		for caller := range 4 {
			wg.Go(func() {
				ops := slices.Concat(call(tight, fmt.Sprint(caller, "a")), call(tight, fmt.Sprint(caller, "b")))
				_, err := s.store.Do(s.Context(), ops)
				assert.NoError(s, err)
			})
		}
		wg.Wait()
		for _, o := range call(tight, "a") {
			assert.Equal(s, 2, s.used(o), o.Key)
		}
	}
}

func history(s suite) {
	for _, a := range rates() {
		take := op(driver.Take, a, 10, long, 3)
		first, second := s.do(take), s.do(take)
		if first.History.Life == 0 {
			s.Skip("the store returns no history")
		}
		assert.Equal(s, first.History.Life, second.History.Life, a)
		assert.True(s, second.History.Total == 0 || second.History.Total > first.History.Total, a)

		s.batch(refund(take, second.Ticket), op(driver.Reset, a, 10, long, 0))
		s.beat(driver.Beat{ID: "sweeps", Weight: 1, TTL: time.Hour})
		after := s.do(take).History
		assert.Equal(s, first.History.Life, after.Life, "%s outlives a reset", a)
		assert.True(s, after.Total == 0 || after.Credits > second.History.Credits, a)

		for _, step := range []struct{ to, want int }{{7, 7}, {7, 7}, {5, 7}} {
			restore := op(driver.Restore, a, 10, long, int64(step.to))
			restore.TTL = long
			assert.Equal(s, step.want, s.do(restore).Usage.Used, a)
		}
	}
	restore := op(driver.Restore, flow.SlidingLog, 10, long, 4)
	restore.Key, restore.TTL = "dated", time.Hour
	assert.InDelta(s, time.Hour, s.do(restore).Usage.Reset, float64(time.Second))
}

func groups(s suite) {
	beat := func(id string, weight int, group string) driver.Fleet {
		return s.beat(driver.Beat{ID: id, Weight: weight, TTL: time.Hour, Group: group})
	}
	if len(beat("a", 1, "x").Groups) == 0 {
		s.Skip("the store returns no groups")
	}
	beat("b", 2, "y")
	fleet := beat("c", 4, "x")
	assert.ElementsMatch(s, []driver.Group{{Name: "x", Size: 2, Weight: 5}, {Name: "y", Size: 1, Weight: 2}}, fleet.Groups)
	assert.Contains(s, [][2]int64{{0, 1}, {4, 0}}, [2]int64{beat("a", 1, "x").GroupOffset, fleet.GroupOffset})

	assert.Equal(s, []driver.Group{{Name: "x", Size: 3, Weight: 7}}, beat("b", 2, "x").Groups)
	assert.Empty(s, beat("old", 1, "").Groups)
	assert.Empty(s, beat("a", 1, "x").Groups, "while one instance has no group")
	require.NoError(s, s.store.Leave(s.Context(), "old"))
	require.NoError(s, s.store.Leave(s.Context(), "c"))
	assert.Equal(s, []driver.Group{{Name: "x", Size: 2, Weight: 3}}, beat("a", 1, "x").Groups)
}
