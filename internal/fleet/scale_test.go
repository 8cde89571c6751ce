package fleet_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/fleet"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

// TestScale offers a fleet twice its limit. With WEIR_SCALE set it runs the
// manual's table, and otherwise a short part of it.
func TestScale(t *testing.T) {
	sizes, limit, length := []int{1000}, 20_000, time.Second
	modes := []cluster.Mode{cluster.Leased}
	if os.Getenv("WEIR_SCALE") != "" {
		sizes, limit, length = []int{1, 10, 100, 1000}, 50_000, 10*time.Second
		modes = []cluster.Mode{cluster.Exact, cluster.Leased, cluster.Split}
	}
	for _, size := range sizes {
		for _, mode := range modes {
			bubble(t, fmt.Sprint(size, "/", mode), func(t *testing.T, store *fleettest.Store) {
				r := hotspot.Rule{Spec: flow.Spec{Limit: limit, Per: time.Second, Cluster: mode}}
				nodes, resources := make([]*fleet.Node, size), make([]*fleet.Resource, size)
				for i := range nodes {
					var err error
					nodes[i], err = fleet.Join(store, fleet.Configure[cluster.Option]())
					require.NoError(t, err)
					defer nodes[i].Close()
					resources[i] = nodes[i].NewLimiter(r).Resource("r")
				}
				time.Sleep(time.Second / 8)
				offer(nodes, resources, 4*limit, time.Second) // uses up the burst
				offer(nodes, resources, 2*limit, time.Second)
				batches, beats := store.Batches.Load(), store.Beats.Load()
				admitted := float64(offer(nodes, resources, 2*limit, length)) / float64(limit) / length.Seconds()
				t.Logf("admitted %.3f of the limit, with %.0f batches and %.0f heartbeats a second", admitted,
					float64(store.Batches.Load()-batches)/length.Seconds(), float64(store.Beats.Load()-beats)/length.Seconds())
				between(t, 0.97, 1.02, admitted)
				assert.Equal(t, size, nodes[0].Status().Instances)
			})
		}
	}
}

func offer(nodes []*fleet.Node, resources []*fleet.Resource, rate int, length time.Duration) int64 {
	var (
		wg       sync.WaitGroup
		admitted atomic.Int64
		end      = time.Now().Add(length)
	)
	for i, node := range nodes {
		wg.Go(func() {
			random, call := rand.New(rand.NewPCG(uint64(end.UnixNano()), uint64(i))), fleet.Call{Cost: 1}
			for {
				gap := time.Duration(random.ExpFloat64() * float64(len(nodes)) * float64(time.Second) / float64(rate))
				if time.Sleep(min(gap, time.Until(end))); !time.Now().Before(end) {
					return
				}
				call.Resource = resources[i]
				ok := fleet.TakeAll(context.Background(), []*fleet.Call{&call}, node.Now())
				if ok {
					admitted.Add(1)
				}
			}
		})
	}
	wg.Wait()
	return admitted.Load()
}
