package cluster_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/flow"
)

// Two guards share three exports a day. In production each is a process, and the
// store is a redisstore.
func Example() {
	store := memstore.New()
	for instance := range 2 {
		guard, err := weir.New(
			weir.WithRules(weir.Flow("export").SlidingLog(3, 24*time.Hour).Cluster(cluster.Exact)),
			weir.WithStore(store, cluster.WithTimeout(time.Second)),
		)
		if err != nil {
			log.Fatal(err)
		}
		defer guard.Close()
		for range 2 {
			entry, err := guard.Entry(context.Background(), "export")
			entry.Exit(nil)
			fmt.Println("instance", instance, "admitted:", err == nil)
		}
	}
	// Output:
	// instance 0 admitted: true
	// instance 0 admitted: true
	// instance 1 admitted: true
	// instance 1 admitted: false
}

// A member enforces a limit without a guard.
func ExampleJoin() {
	member, err := cluster.Join(memstore.New(), cluster.WithTimeout(time.Second))
	if err != nil {
		log.Fatal(err)
	}
	defer member.Close()
	tokens, err := member.NewLimiter("chat", flow.Spec{Limit: 1000, Per: 24 * time.Hour})
	if err != nil {
		log.Fatal(err)
	}
	for _, tenant := range []string{"acme", "acme", "zenith"} {
		fmt.Println(tenant, tokens.Take(context.Background(), tenant, 800) == nil)
	}
	// Output:
	// acme true
	// acme false
	// zenith true
}
