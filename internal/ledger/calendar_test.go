package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

func TestShareAndStoreOnEitherSideOfMidnight(t *testing.T) {
	const day = 24 * time.Hour
	limit, midnight := driver.LimitOf(flow.Spec{Algorithm: flow.Calendar, Limit: 5, Period: flow.Day}), int64(20_000*day)
	follow := func(l *Ledger, at time.Duration, life int64, used int, reset time.Duration) Loss {
		now, result := midnight+int64(at), driver.Result{Usage: flow.Usage{Used: used, Reset: reset}, History: driver.History{Life: life}}
		return l.Follow(now, "k", limit, &Reply{Result: &result, Whole: &limit, SentAt: now}, Following{Used: float64(used)})
	}
	ahead := NewOn(func(now int64) int64 { return now }, 100)
	follow(ahead, time.Minute, 1, 5, time.Minute)
	assert.Zero(t, ahead.Do(midnight+int64(time.Hour), &driver.Op{Verb: driver.Read, Key: "k", Limit: limit}).Usage.Used, "yesterday's use is not today's")

	behind := NewOn(func(now int64) int64 { return now }, 100)
	follow(behind, -5*time.Hour, 1, 5, 5*time.Hour)
	assert.EqualValues(t, 5, follow(behind, -4*time.Hour, 2, 0, 4*time.Hour).Used, "a key that is gone within its period is lost")
	assert.Zero(t, follow(behind, -3*time.Hour, 2, 0, day-time.Hour), "but not if the store's clock has stepped past it")
}
