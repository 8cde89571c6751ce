package fleetrules_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/fleetrules"
)

func Example() {
	ctx, store := context.Background(), memstore.New() // or redisstore.New(client, "shop")

	_, err := fleetrules.Update(ctx, store, "Stop exports", func(rules *weir.Rules) (err error) {
		*rules, err = weir.Collect(*rules, weir.Flow("export").Concurrency(0))
		return err
	})
	if err != nil {
		panic(err)
	}

	// In each instance:
	guard, err := weir.New(weir.WithStore(store))
	if err != nil {
		panic(err)
	}
	defer guard.Close()
	follower, err := fleetrules.Follow(guard, store)
	if err != nil {
		panic(err)
	}
	defer follower.Close()

	_, err = guard.Entry(ctx, "export")
	fmt.Println(follower.Applied().Note, errors.Is(err, weir.ErrBlocked))
	// Output: Stop exports true
}
