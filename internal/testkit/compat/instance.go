package compat

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/rulefile"
	"github.com/weir-go/weir/weirhttp"
)

// This file is also built against the released commit, so it uses only what both have.

// Namespace is that of every instance. It needs escaping in a key.
const Namespace = "shop:eu"

// Instance is a service with the rules of a file, and those of its fleet. It is
// safe for concurrent use. Make one with [Start].
type Instance struct {
	*http.ServeMux
	Guard *weir.Guard
	store cluster.Store
}

// Start joins the fleet. Its heartbeat and timeout outlast a loaded machine's pauses.
func Start(ctx context.Context, client redis.UniversalClient, id, rulesFile string) (*Instance, error) {
	rules, err := rulefile.Load(rulesFile)
	if err != nil {
		return nil, err
	}
	in := &Instance{ServeMux: http.NewServeMux(), store: redisstore.New(client, Namespace)}
	in.Guard, err = weir.New(weir.WithRules(rules), weir.WithStore(in.store,
		cluster.WithID(id), cluster.WithHeartbeat(4*time.Second), cluster.WithTimeout(time.Minute)))
	if err != nil {
		return nil, err
	}
	fleetrules.Follow(in.Guard, in.store) //nolint:errcheck // it had no error to return, and it keeps trying

	shop := http.NewServeMux()
	for _, route := range []string{"GET /shop/items/{id}", "POST /shop/login", "GET /shop/account", "/shop/files/"} {
		shop.HandleFunc(route, func(http.ResponseWriter, *http.Request) {})
	}
	in.Handle("/shop/", weirhttp.Middleware(in.Guard)(shop))
	in.Handle("/dashboard/", dashboard.Fleet(ctx, in.store))
	in.HandleFunc("GET /call", in.call)
	in.HandleFunc("PUT /rules", in.putRules)
	in.HandleFunc("GET /store", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(in.Guard.Snapshot().Store) // the test sees a bad reply
	})
	return in, nil
}

// call never exits, so that it keeps a concurrency slot.
func (in *Instance) call(w http.ResponseWriter, r *http.Request) {
	_, err := in.Guard.Entry(context.Background(), r.FormValue("resource"),
		weir.Param("user", r.FormValue("user")), weir.Param("plan", r.FormValue("plan")))
	if err != nil {
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	}
}

func (in *Instance) putRules(w http.ResponseWriter, r *http.Request) {
	_, err := fleetrules.Update(r.Context(), in.store, r.FormValue("note"), func(rules *weir.Rules) error {
		text, err := io.ReadAll(r.Body)
		if err == nil {
			*rules, err = rulefile.Parse(text)
		}
		return err
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
