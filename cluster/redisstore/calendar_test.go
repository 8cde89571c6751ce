package redisstore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

func TestRedisClockDecidesThePeriod(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	spec := flow.Spec{Algorithm: flow.Calendar, Limit: 5, Period: flow.Day, TimeZone: "+12:00"}
	if hour := time.Now().UTC().Hour(); hour >= 6 && hour < 18 { // far from midnight
		spec.TimeZone = "UTC"
	}
	daily, other := take(spec, 1), take(flow.Spec{Limit: 1000, Per: 1000 * time.Hour}, 1)
	const day = 24 * time.Hour
	for i, skew := range []time.Duration{0, day, -day, 900 * day, -900 * day, 0, 40 * day} {
		store := New(client, "skew")
		store.now = func() time.Time { return time.Now().Add(skew) }
		store.sharded.Store(i%2 == 0)
		results, err := store.Do(t.Context(), []driver.Op{other, daily})
		require.NoError(t, err)
		assert.Equal(t, i+1, results[0].Usage.Used, "the try that was sent back charged nothing")
		assert.Equal(t, i < spec.Limit, results[1].OK, skew)
		assert.InDelta(t, day/2, results[1].Usage.Reset, float64(7*time.Hour), skew)
	}
}

func TestCalendarThroughStepsOfTheClock(t *testing.T) {
	t.Parallel()
	w := newTwins(t, timeless(t))
	op, march := take(flow.Spec{Algorithm: flow.Calendar, Limit: 5, Period: flow.Month}, 1), time.Date(2028, time.March, 1, 0, 0, 0, 0, time.UTC)
	passes := func(at time.Time) (n int, wait time.Duration) {
		w.now = at
		for _, r := range w.lua(op, op, op, op, op, op) {
			if wait = r.Wait; r.OK {
				n++
			}
		}
		return n, wait
	}
	const marchLength = 31 * 24 * time.Hour
	for _, step := range []struct {
		at, wait time.Duration
		passes   int
	}{{-time.Minute, time.Minute, 5}, {0, marchLength, 5}, {-time.Minute, marchLength + time.Minute, 0}, {time.Minute, marchLength - time.Minute, 0}} {
		n, wait := passes(march.Add(step.at))
		assert.Equal(t, step.passes, n, step.at)
		assert.Equal(t, step.wait, wait, step.at)
	}
}
