package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/redislog"
)

// second is what one instance did in one second.
type second struct {
	Unix     int64
	Admitted int
	OnRedis  bool
}

// instance is one process of the fleet. Alone, it would exceed the limit.
func instance(ctx context.Context, addr string) error {
	redislog.Discard() // go-redis logs each failed dial
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	defer rdb.Close()
	guard, err := weir.New(
		weir.WithRules(weir.Flow("export").TokenBucket(limit, time.Second).Burst(limit/10).Cluster(cluster.Exact)),
		weir.WithStore(redisstore.New(rdb, "fleet-example"), cluster.WithFleetSize(instances)),
	)
	if err != nil {
		return err
	}
	defer guard.Close()

	out, current := json.NewEncoder(os.Stdout), second{Unix: time.Now().Unix()}
	for ctx.Err() == nil {
		time.Sleep(rand.N(time.Second / limit))
		now := time.Now()
		if now.Unix() > current.Unix {
			current.OnRedis = guard.Snapshot().Store.Up
			if err := out.Encode(current); err != nil {
				return err
			}
			current = second{Unix: now.Unix()}
		}
		if entry, err := guard.Entry(ctx, "export"); err == nil {
			current.Admitted++
			entry.Exit(nil)
		}
	}
	return nil
}
