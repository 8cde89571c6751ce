package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	ulule "github.com/ulule/limiter/v3"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
)

// A key's limit is never reached.
const (
	keyLimit = 1_000_000
	keyPer   = time.Hour
)

type speedCase struct {
	name             string
	goroutines, keys int
	rules            []weir.Rule // a peer is called once for each
	target           string
}

func speedCases() []speedCase {
	h, f := weir.Hotspot("r", "key").Cluster(cluster.Exact), weir.Flow("r").TokenBucket(1e9, time.Second)
	one := func(r weir.Rule) []weir.Rule { return []weir.Rule{r} }
	three := []weir.Rule{h.TokenBucket(keyLimit, keyPer), h.TokenBucket(keyLimit, 24*keyPer), f.Cluster(cluster.Exact)}
	return []speedCase{
		{"exact, 10,000 keys", 64, 10_000, one(h.TokenBucket(keyLimit, keyPer)), "2.5x, 2x"},
		{"exact, one key", 64, 1, one(f.Cluster(cluster.Exact)), "5x"},
		{"exact, one goroutine", 1, 10_000, one(h.TokenBucket(keyLimit, keyPer)), "0.9x"},
		{"exact, three rules", 1, 10_000, three, "1.8x"},
		{"leased", 64, 1, one(f.Cluster(cluster.Leased)), "100x"},
		{"split", 64, 1, one(f.Cluster(cluster.Split)), ""},
		{"exact fixed window", 64, 10_000, one(h.FixedWindow(keyLimit, keyPer)), ""},
		{"exact sliding window", 64, 10_000, one(h.SlidingWindow(keyLimit, keyPer)), ""},
		{"exact sliding log", 64, 10_000, one(h.SlidingLog(keyLimit, keyPer)), ""},
		{"exact concurrency", 64, 10_000, one(h.Concurrency(keyLimit)), ""},
	}
}

// A contender decides one call, and returns an error unless it is admitted.
type contender func(ctx context.Context, key string) error

var errRefused = errors.New("refused")

func peers(client *redis.Client) (rate, fixed contender) {
	limiter, limit := redis_rate.NewLimiter(client), redis_rate.Limit{Rate: keyLimit, Burst: 100 * keyLimit, Period: keyPer}
	rate = func(ctx context.Context, key string) error {
		result, err := limiter.Allow(ctx, key, limit)
		if err == nil && result.Allowed == 0 {
			return errRefused
		}
		return err
	}
	other := ulule.New(measure.Must(ululeredis.NewStore(client)), ulule.Rate{Limit: 100 * keyLimit, Period: keyPer})
	fixed = func(ctx context.Context, key string) error {
		result, err := other.Get(ctx, key)
		if result.Reached {
			return errRefused
		}
		return err
	}
	return rate, fixed
}

// forEachRule calls a peer on a key of its own for each rule.
func forEachRule(decide contender, rules int) contender {
	return func(ctx context.Context, key string) error {
		err := decide(ctx, key)
		for i := 1; err == nil && i < rules; i++ {
			err = decide(ctx, strconv.Itoa(i)+key)
		}
		return err
	}
}

func measureSpeed(addr string, chosen *regexp.Regexp, rounds int, span time.Duration) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "decisions a second\tgoroutines\tweir\tredis_rate\tulule\tratios\ttarget\tdecisions a round trip")
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	for _, c := range speedCases() {
		if !chosen.MatchString(c.name) {
			continue
		}
		measure.Check(client.FlushAll(context.Background()).Err())
		guard := measure.Must(weir.New(weir.WithRules(c.rules...), weir.WithStore(redisstore.New(client, "bench"))))
		rate, fixed := peers(client)
		contenders := []contender{func(ctx context.Context, key string) error {
			entry, err := guard.Entry(ctx, "r", weir.Param("key", key))
			entry.Exit(nil)
			return err
		}, forEachRule(rate, len(c.rules)), forEachRule(fixed, len(c.rules))}
		var rates [3][]float64
		for range rounds {
			for i, decide := range contenders {
				rates[i] = append(rates[i], measure.Must(c.time(decide, span)))
			}
		}
		s := guard.Snapshot()
		measure.Check(guard.Close())
		if s.Store.Fallbacks > 0 {
			panic(fmt.Sprintf("%s: %d calls were decided without Redis", c.name, s.Store.Fallbacks))
		}
		w, r, u := measure.Median(rates[0]), measure.Median(rates[1]), measure.Median(rates[2])
		fmt.Fprintf(out, "%s\t%d\t%.0f\t%.0f\t%.0f\t%.2fx, %.2fx\t%s\t%.0f\n", c.name, c.goroutines, w, r, u, w/r, w/u, c.target,
			float64(s.Resource("r").Passed)/float64(s.Store.RoundTrips))
	}
}

func (c speedCase) time(decide contender, span time.Duration) (float64, error) {
	keys := make([]string, c.keys)
	for i := range keys {
		keys[i] = "user-" + strconv.Itoa(i)
	}
	var (
		wg    sync.WaitGroup
		total atomic.Int64
		stop  atomic.Bool
		errs  = make([]error, c.goroutines)
		began = time.Now()
	)
	time.AfterFunc(span, func() { stop.Store(true) })
	for g := range c.goroutines {
		wg.Go(func() {
			// A request's context can be cancelled, which makes a wait dearer.
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			var err error
			n := 0
			for ; err == nil && !stop.Load(); n++ {
				err = decide(ctx, keys[(g*c.keys/c.goroutines+n)%c.keys])
			}
			errs[g] = err
			total.Add(int64(n))
		})
	}
	wg.Wait()
	return float64(total.Load()) / time.Since(began).Seconds(), errors.Join(errs...)
}
