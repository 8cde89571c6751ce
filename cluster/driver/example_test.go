package driver_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/flow"
)

// What a guard asks of its store for two calls.
func Example() {
	take := driver.Op{
		Verb: driver.Take, Key: "exports", Cost: 2,
		Limit: driver.LimitOf(flow.Spec{Algorithm: flow.SlidingLog, Limit: 3, Per: time.Hour}),
	}
	results, err := memstore.New().Do(context.Background(), []driver.Op{take, take})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Println(r.OK, r.Wait, r.Usage.Remaining)
	}
	// Output:
	// true 0s 1
	// false 1h0m0s 1
}
