package browsertest

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard"
)

// A quota this small is exceeded by the test's own work.
func TestShowsWhoIsShed(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x>`
	guard := newGuard(t, weir.WithCPUQuota(1e-9), weir.WithRules(weir.Adaptive("*").MaxCPU(0.5).FairBy("tenant")))
	keepCalling(t, func() {
		var wg sync.WaitGroup
		for i := range 10 {
			wg.Go(func() {
				entry, _ := guard.Entry(context.Background(), fmt.Sprint("route ", i), weir.Param("tenant", markup))
				entry.Exit(nil)
			})
		}
		wg.Wait()
	})
	b := open(t, dashboard.Handler(guard), "/")
	b.see("#bottlenecks", "The CPU is at its ceiling")
	b.see("#bottlenecks", markup+" 100%")
	assert.Equal(t, 1, b.count("img"), "only the logo")
	b.checkLayouts("bottlenecks")
}
