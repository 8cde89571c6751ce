package main

import (
	"time"

	"github.com/go-kratos/aegis/ratelimit"
	"github.com/go-kratos/aegis/ratelimit/bbr"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/bench/internal/measure"
)

func headlineCases() []benchmark {
	users := zipf(names("user-", 100_000))
	bucket := weir.Flow("r").TokenBucket(roomy, time.Second)
	circuit := weir.Breaker("r").ErrorRatio(0.5)
	perUser := weir.Hotspot("r", "user").TokenBucket(roomy, time.Second)
	gluedPeer := []contender{{"x/time/rate + gobreaker", glued}}
	return []benchmark{
		{name: "bucket + breaker, by handle", target: 3, peers: gluedPeer, weir: func() op {
			res := newGuard(bucket, circuit).Resource("r")
			return func(int) bool { return exit(res.Entry(ctx)) }
		}},
		{name: "bucket + breaker, by name", target: 2.5, peers: gluedPeer, weir: func() op {
			guard := newGuard(bucket, circuit)
			return func(int) bool { return exit(guard.Entry(ctx, "r")) }
		}},
		{name: "hotspot, Zipf keys, by handle", target: 1.7, peers: keyedPeers(roomy, time.Second, users.drive), weir: func() op {
			res := newGuard(perUser).Resource("r")
			return func(i int) bool { return exit(res.Entry(ctx, weir.Param("user", users.at(i)))) }
		}},
		{name: "hotspot, Zipf keys, NewLimiter", target: 2.3, peers: keyedPeers(roomy, time.Second, users.drive), weir: func() op {
			limiter := measure.Must(weir.NewLimiter(perUser))
			return func(i int) bool { return limiter.Allow(weir.Param("user", users.at(i))) }
		}},
		{name: "NewLimiter bucket, Allow", target: 2.5, peers: ratePeer(roomy, time.Second), weir: func() op {
			limiter := measure.Must(weir.NewLimiter(bucket))
			return func(int) bool { return limiter.Allow() }
		}},
		{name: "refusal through Entry", target: 1, refused: true, peers: ratePeer(1, time.Hour), weir: func() op {
			guard := newGuard(weir.Flow("r").TokenBucket(1, time.Hour))
			exit(guard.Entry(ctx, "r"))
			return func(int) bool { return exit(guard.Entry(ctx, "r")) }
		}},
		{name: "all four kinds, by handle", target: 4, peers: []contender{{"rate + gobreaker + keyed + aegis", func() op { return allPeers(users) }}}, weir: func() op {
			res := newGuard(bucket, circuit, perUser, weir.Adaptive("*")).Resource("r")
			return func(i int) bool {
				return exit(res.Entry(ctx, weir.Param("user", users.at(i))))
			}
		}},
	}
}

func allPeers(users sequence) op {
	// At its default threshold aegis would shed the benchmark's busy loop.
	shedder := bbr.NewLimiter(bbr.WithCPUThreshold(1 << 30))
	limitAndBreak, perUser := glued(), keyedRate(roomy, time.Second)
	return func(i int) bool {
		done, err := shedder.Allow()
		if err != nil {
			return false
		}
		defer done(ratelimit.DoneInfo{})
		return perUser(users.at(i)) && limitAndBreak(i)
	}
}
