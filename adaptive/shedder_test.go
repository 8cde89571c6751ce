package adaptive_test

import (
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/rule"
)

func Example() {
	shedder, err := adaptive.New(adaptive.Rule{})
	if err != nil {
		log.Fatal(err)
	}
	defer shedder.Close()
	gate := shedder.NewGate("search")

	ticket, err := gate.Admit(rule.Normal)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("in flight:", gate.Status().InFlight)
	ticket.Done(rule.Success)
	// Output: in flight: 1
}

func TestGateShedsAFullPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Pointer[adaptive.Change]
		shedder, err := adaptive.New(adaptive.Rule{}, adaptive.WithCPUQuota(0.5),
			adaptive.WithChangeFunc(func(c adaptive.Change) { begun.CompareAndSwap(nil, &c) }))
		require.NoError(t, err)
		defer shedder.Close()
		gate, pool := shedder.NewGate("db"), make(chan struct{}, 5)
		var wg sync.WaitGroup
		var refusal error
		for range 500 {
			time.Sleep(time.Millisecond)
			ticket, err := gate.Admit(rule.Normal)
			if err != nil {
				refusal = err
				continue
			}
			wg.Go(func() {
				pool <- struct{}{}
				time.Sleep(10 * time.Millisecond)
				<-pool
				ticket.Done(rule.Success)
				ticket.Done(rule.Success)
			})
		}
		wg.Wait()
		assert.Equal(t, &adaptive.OverloadError{Cause: adaptive.CauseConcurrency}, refusal)
		assert.Equal(t, &adaptive.Change{Resource: "db", Shedding: true, Cause: adaptive.CauseConcurrency}, begun.Load())
		assert.Zero(t, gate.Status().InFlight)

		require.NoError(t, shedder.Update(adaptive.Rule{TargetDelay: new(time.Second)}))
		require.ErrorAs(t, shedder.Update(adaptive.Rule{MaxCPU: new(2.0)}), new(rule.Faults))
		assert.Equal(t, time.Second, shedder.Status().TargetDelay)
	})
}

func TestBadQuotaIsAnError(t *testing.T) {
	_, err := adaptive.New(adaptive.Rule{}, adaptive.WithCPUQuota(-1))
	assert.ErrorContains(t, err, "WithCPUQuota is -1")
}
