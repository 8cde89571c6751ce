//go:build !race

package ledger_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ledger"
)

func heap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestLedgerMemory(t *testing.T) {
	const keys = 50_000
	now, before := time.Now().UnixNano(), heap()
	l := ledger.New(keys)
	op := driver.Op{Verb: driver.Take, Cost: 1, Limit: driver.LimitOf(flow.Spec{Limit: 5, Per: time.Hour})}
	for i := range 3 * keys {
		op.Key = fmt.Sprintf("%035d", i)
		l.Do(now, &op)
	}
	assert.InEpsilon(t, keys, l.Len(), 0.1)
	assert.Less(t, (heap()-before)/l.Len(), 250)

	l.Sweep(now + int64(time.Hour))
	assert.Less(t, heap()-before, 100_000, "a flood's memory goes back")
	assert.Zero(t, l.Len())
}
