package flow_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir-go/weir/flow"
)

func Example() {
	limiter, err := flow.NewLimiter(flow.Spec{Algorithm: flow.SlidingLog, Limit: 2, Per: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		fmt.Println(limiter.Allow(1))
	}
	// Output:
	// true
	// true
	// false
}

// At most four jobs run at a time, and the others wait in line.
func ExampleLimiter_Wait() {
	jobs, err := flow.NewLimiter(flow.Spec{Algorithm: flow.Concurrency, Limit: 4})
	if err != nil {
		log.Fatal(err)
	}
	if err := jobs.Wait(context.Background(), 1); err != nil {
		log.Fatal(err)
	}
	defer jobs.Release()
	fmt.Println(jobs.Usage().Remaining)
	// Output: 3
}
