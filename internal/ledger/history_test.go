package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

func TestARoundedTotalIsNoLoss(t *testing.T) {
	const used, total = 1_000_000_000, 1 << 50
	whole := driver.Limit{Algorithm: flow.LeakyBucket, Limit: 1_000_000, Capacity: 1, Per: time.Second}
	for fall, lost := range map[int64]bool{0: false, 1: false, 2: true} {
		reply := func(used int, total int64) *Reply {
			usage := flow.Usage{Used: used, Reset: time.Duration(used) * time.Microsecond}
			return &Reply{Whole: &whole, Result: &driver.Result{Usage: usage, History: driver.History{Life: 1, Total: total}}}
		}
		seen := sight(0, reply(used, total))
		assert.Equal(t, lost, seen.missing(0, reply(used-200, total-fall)).Used > 0, fall)
	}
}
