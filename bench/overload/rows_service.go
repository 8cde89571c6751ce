package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weir-go/weir/bench/loadgen"
)

// servicePeers run the rows that are shaped like real services.
var servicePeers = []string{failsafe, handSet}

// limit sets the hand-set guard: n calls in flight for each prefix of paths.
func limit(n int, prefixes ...string) serverSpec { return serverSpec{Limit: n, Limited: prefixes} }

// poolLimit is the hand-set limit of a pool: a call in each slot, and one that
// waits for it, so that the pool never idles.
func poolLimit(slots int) int { return 2 * slots }

// sharedPools are the rows in which many routes wait for the same connections.
func sharedPools() []scenario {
	onePool := limit(poolLimit(mainSlots), "/")
	eachPool := limit(poolLimit(mainSlots), "/main/", "/side/")
	holds := []figure{goodput().atLeast(0.95), goodWork().atLeast(0.95), p99().atMost(75)}
	forty, side := manyRoutes("main", 40), manyRoutes("side", 12)

	var all []scenario
	for _, n := range []int{12, 40, maxRoutes} {
		all = append(all, scenario{
			name: fmt.Sprint("routes/", n), streams: alone(manyRoutes("main", n), 3), server: onePool, figures: holds, peers: servicePeers, light: true,
		})
	}
	all = append(all, []scenario{
		{name: "routes/40-warm", streams: after(step{forty, 0.5}, step{forty, 3}), server: onePool, figures: holds, peers: servicePeers, light: true},
		{
			name: "pools/room", server: eachPool, peers: servicePeers, light: true,
			streams: []stream{{name: "full", step: step{forty, 3}}, {name: "roomy", step: step{side, 0.5}}},
			figures: []figure{goodput().of("full").atLeast(0.9), shed().of("roomy").atMost(0), inTime().of("roomy")},
		},
		{
			name: "pools/both", server: eachPool, peers: servicePeers, light: true,
			streams: []stream{{name: "first", step: step{forty, 3}}, {name: "second", step: step{side, 3}}},
			figures: []figure{goodput().of("first").atLeast(0.9), goodput().of("second").atLeast(0.9), goodWork().of("first"), goodWork().of("second")},
		},
		{
			name: "postgres", streams: alone(manyRoutes("sql", 40), 3), server: onePool, needs: postgres, peers: servicePeers,
			figures: []figure{goodput().atLeast(0.9), goodWork().atLeast(0.9), p99()},
		},
	}...)

	critical := step{pool.withPriority("critical"), 0.3}
	otherRoute := pool.edited(func(r *loadgen.Request, _ *rand.Rand, _ time.Duration) { r.Path = "/main/1?hold=10ms" })
	for _, low := range []struct {
		name string
		work workload
	}{{"same-route", pool}, {"own-route", otherRoute}} {
		all = append(all, scenario{
			name: "workers/" + low.name, server: onePool, peers: servicePeers, light: true,
			streams: []stream{
				{name: "critical", before: critical, step: critical},
				{name: "low", step: step{workload: low.work.withPriority("low")}, workers: loadgen.Workers{Count: 300, Backoff: 100 * time.Millisecond}},
			},
			figures: []figure{inTime().of("critical").atLeast(99.5), goodput()},
		})
	}
	return all
}

// upstreams are the rows in which the guard is a proxy, before a server in
// another language.
func upstreams() []scenario {
	holds := []figure{goodput().atLeast(0.88), p99()}
	return []scenario{
		{name: "gateway/node", streams: alone(route("/node", 4), 3), needs: node, server: limit(4, "/"), figures: holds, peers: servicePeers},
		{name: "gateway/python", streams: alone(route("/python", 2), 3), needs: python, server: limit(5, "/"), figures: holds, peers: servicePeers},
	}
}

// timeline is the span of the rows whose events have stated times.
const timeline = 20 * time.Second

// faults are the rows in which a dependency hangs or memory runs out.
func faults() []scenario {
	hang := stall{from: 5 * time.Second, length: 8 * time.Second}
	holders := memoryLimit / heldBytes
	all := []scenario{
		{
			name: "hang", span: timeline, stall: hang, timeout: timeline, server: limit(30, "/"), peers: servicePeers, light: true,
			streams: alone(atRate("/sleep?then=20ms", 300), 1),
			figures: []figure{peakInFlight().atMost(600), inTime().afterStall(2*time.Second, 7*time.Second)},
		},
		{
			name: "memory", deadline: 2 * time.Second, peers: servicePeers,
			server:  serverSpec{MemoryLimit: memoryLimit, Limit: holders * 7 / 8, Limited: []string{"/"}},
			streams: alone(atRate("/hold", float64(holders)), 4),
			figures: []figure{peakMemory().atMost(1.2), goodput().atLeast(0.6)},
		},
	}
	detached := pool.edited(func(r *loadgen.Request, _ *rand.Rand, _ time.Duration) { r.Path += "&detached" })
	for _, r := range []struct {
		name string
		work workload
	}{{"cancels", pool}, {"detached", detached}} {
		all = append(all, scenario{
			name: "retries/" + r.name, span: timeline, timeout: time.Second, server: limit(poolLimit(mainSlots), "/"), peers: servicePeers, light: true,
			stall:   stall{from: 4 * time.Second, length: 10 * time.Second},
			streams: []stream{{step: step{r.work, 0.95}, retries: 2}},
			figures: []figure{
				goodput().afterStall(2*time.Second, 4*time.Second).atLeast(0.9),
				goodput().afterStall(4*time.Second, 6*time.Second).atLeast(0.9),
				peakInFlight(),
			},
		})
	}
	return all
}

// fairness are the rows that ask who is shed.
func fairness() []scenario {
	byKey := func(limit int) serverSpec {
		return serverSpec{FairBy: "header:X-Api-Key", Limit: limit, Limited: []string{"/"}}
	}
	tenants := func(w workload) []stream {
		return []stream{{name: "loud", step: step{w.fromTenants("loud", 1), 4}}, {name: "quiet", step: step{w.fromTenants("quiet", 100), 0.2}}}
	}
	quietServed := []figure{inTime().of("quiet").atLeast(99), goodput().atLeast(0.85)}
	hundredASecond := route("/side/0?hold=50ms", 2*sideSlots)
	return []scenario{
		{
			name: "fair/routes", server: limit(2, "/cpu"), peers: servicePeers,
			streams: []stream{{name: "costly", step: step{cpu20ms, 3}}, {name: "cheap", step: step{atRate("/cheap?for=50us", 500), 1}}},
			figures: []figure{inTime().of("cheap").atLeast(97), goodput().of("costly")},
		},
		{name: "fair/cpu", streams: tenants(cpu2ms), server: byKey(2), figures: quietServed, peers: servicePeers},
		{name: "fair/pool", streams: tenants(pool), server: byKey(poolLimit(mainSlots)), figures: quietServed, peers: servicePeers, light: true},
		{
			name: "fair/jain", server: byKey(poolLimit(sideSlots)), deadline: time.Second, peers: servicePeers, light: true,
			streams: []stream{
				{name: "slow", step: step{hundredASecond.fromTenants("slow", 180), 0.9}},
				{name: "fast", step: step{hundredASecond.fromTenants("fast", 20), 2}},
			},
			figures: []figure{jainIndex().atLeast(0.98), goodput().atLeast(0.95), inTime().of("slow")},
		},
	}
}

// calm are the rows that look like overload and are not. The best hand-set limit
// for them is none.
func calm() []scenario {
	shedsLittle := []figure{shed().atMost(1), peakInFlight()}
	peers := []string{failsafe}
	polls := atRate("/poll", 1).edited(func(r *loadgen.Request, _ *rand.Rand, due time.Duration) {
		r.Path += fmt.Sprint("?then=", rising(200*time.Millisecond, 20*time.Second, timeline, due))
		// A refusal comes at once, so the last polls need not be waited for.
		r.Timeout = timeline + time.Second - due
	})
	uploads := atRate("/upload", 100).edited(func(r *loadgen.Request, rng *rand.Rand, due time.Duration) {
		typical := rising(50*time.Millisecond, 3*time.Second, timeline, due)
		r.Upload = typical/2 + time.Duration(rng.Int64N(int64(typical)))
	})
	return []scenario{
		{
			name: "calm/long-polls", span: timeline, figures: shedsLittle, peers: peers, light: true,
			streams: []stream{{step: step{workload: polls}, workers: loadgen.Workers{Count: 300, Ramp: timeline / 2, Backoff: time.Second}}},
		},
		{name: "calm/uploads", span: timeline, timeout: timeline, streams: alone(uploads, 1), figures: shedsLittle, peers: peers, light: true},
		{
			name: "calm/cache", span: timeline, server: serverSpec{MemoryLimit: memoryLimit}, peers: peers, light: true,
			streams: alone(atRate("/cache?first=10ms", 400), 1),
			figures: []figure{shed().atMost(1), peakMemory()},
		},
	}
}

// otherShapes are ordinary services for which no target is set.
func otherShapes() []scenario {
	const hitRate = 0.75
	forty, served := manyRoutes("main", 40), []figure{goodput(), goodWork(), p99()}
	cached := manyRoutes("side", 40).edited(func(r *loadgen.Request, rng *rand.Rand, _ time.Duration) {
		r.Work /= 1 - hitRate
		if rng.Float64() < hitRate {
			r.Path, r.Work = r.Path+"&hit", 0
		}
	})
	cached.name = "cached"
	// A dependency with room for all, whose latency climbs tenfold.
	slowing := manyRoutes("remote", 40).edited(func(r *loadgen.Request, rng *rand.Rand, due time.Duration) {
		typical := rising(40*time.Millisecond, 400*time.Millisecond, timeline, due)
		r.Path += fmt.Sprint("&then=", time.Duration(r.Work*(0.5+rng.Float64())*float64(typical)))
	})
	slowing.rate = 500
	all := []scenario{
		{name: "shapes/0.8x", streams: alone(forty, 0.8), figures: []figure{shed(), p99()}},
		{name: "shapes/1.2x", streams: alone(forty, 1.2), figures: served},
		{name: "shapes/cache", streams: alone(cached, 2), figures: served},
		{
			name:    "shapes/fan-out",
			streams: []stream{{name: "both", step: step{manyRoutes("both", 12), 3}}, {name: "main", step: step{forty, 0.3}}},
			figures: []figure{goodput().of("both"), p99().of("both"), inTime().of("main")},
		},
		{
			name: "shapes/pool-slows", deadline: 3 * defaultDeadline, figures: served,
			streams: after(step{pool, 2}, step{route("/main/0?hold=30ms", 2*mainSlots), 2}),
		},
		{name: "shapes/no-queue", span: timeline, deadline: 3 * time.Second, streams: alone(slowing, 1), figures: []figure{shed(), peakInFlight()}},
	}
	for i := range all {
		all[i].light, all[i].peers = true, []string{failsafe}
	}
	return all
}
