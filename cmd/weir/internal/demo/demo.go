// Package demo is a made-up shop on three instances, with traffic that runs into
// each kind of rule every two minutes.
package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/weirhttp"
)

func rules() []weir.Rule {
	return []weir.Rule{
		weir.Flow("POST /checkout").TokenBucket(70, time.Second).Cluster(cluster.Exact),
		weir.Flow("GET /products/{id}").TokenBucket(300, time.Second).Cluster(cluster.Split).Shadow(),
		weir.Hotspot("GET /search", "header:X-Api-Key").TokenBucket(25, time.Second).Override("partner-key", 200).Cluster(cluster.Exact).Named("search-quota"),
		weir.Hotspot("/login", "ip").SlidingWindow(5, 30*time.Second).Cluster(cluster.Exact).Named("login-tries"),
		weir.Breaker("payments").ErrorRatio(0.5).MinCalls(10).Window(5 * time.Second).OpenFor(8 * time.Second),
		weir.Access("/admin/*", "ip").Allow("10.0.0.0/8"),
		weir.Adaptive("GET /recommendations"),
	}
}

// ownRules are in each instance's code. The page cannot edit them, but can act on them.
func ownRules() weir.Option {
	return weir.WithRules(weir.Breaker("inventory").ErrorRatio(0.5).SlowRatio(0.8, 500*time.Millisecond))
}

// Start returns the shop's routes beside its dashboard, which can act and edit rules.
// The shop and its traffic, which uses no socket, run until the context ends.
func Start(ctx context.Context) (http.Handler, error) {
	store, story := memstore.New(), story{began: time.Now()}
	if _, err := fleetrules.Write(ctx, store, cluster.Version{}, "The demo's first rules", rules()...); err != nil {
		return nil, err
	}
	var instances []http.Handler // each as often as its weight
	for i, weight := range []int{2, 1, 1} {
		guard, err := weir.New(ownRules(), weir.WithStore(store, cluster.WithID(fmt.Sprintf("shop-%d", i+1)), cluster.WithWeight(weight)))
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = guard.Close() }) // which ends the follower too
		if _, err := fleetrules.Follow(guard, store); err != nil {
			return nil, err
		}
		handler := weirhttp.Middleware(guard)(newShop(guard, story, weight))
		for range weight {
			instances = append(instances, handler)
		}
	}
	balancer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { instances[rand.N(len(instances))].ServeHTTP(w, r) })
	go story.play(ctx, balancer)

	mux := http.NewServeMux()
	mux.Handle("/", balancer)
	page := dashboard.Fleet(ctx, store, dashboard.WithEdits(), dashboard.WithTitle("demo shop"),
		dashboard.WithAuthor(func(*http.Request) string { return "you" }))
	for _, pattern := range []string{"GET /{$}", "GET /favicon.ico", "GET /assets/", "/api/"} {
		mux.Handle(pattern, page)
	}
	return mux, nil
}
