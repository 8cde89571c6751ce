package httpstore

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/jsonhttp"
)

// Handler serves a store under /v1/ to the clients of this package. It checks
// no token: put it behind your own check, as weir server does. Only a PUT
// changes the rules or the actions, or makes a request of the instances.
func Handler(store cluster.Store) http.Handler {
	mux := http.NewServeMux()
	accept(mux, doOps, store.Do)
	accept(mux, heartbeat, store.Heartbeat)
	accept(mux, leave, func(ctx context.Context, who leaving) (struct{}, error) {
		return struct{}{}, store.Leave(ctx, who.ID)
	})
	serve(mux, instances, func(r *http.Request) ([]cluster.Instance, error) { return store.Instances(r.Context()) })
	serveDocument(mux, rulesPath, store)
	if actions, ok := store.(cluster.ActionStore); ok {
		serveDocument(mux, actionsPath, actions.Actions())
		serveMailboxes(mux, actions)
	}
	return mux
}

func serveMailboxes(mux *http.ServeMux, store cluster.ActionStore) {
	serve(mux, getMessages, func(r *http.Request) ([]driver.Message, error) {
		return store.Messages(r.Context(), r.FormValue("mailbox"))
	})
	accept(mux, putMessage, func(ctx context.Context, m driver.Message) (struct{}, error) { return struct{}{}, store.Post(ctx, m) })
	accept(mux, postMessage, func(ctx context.Context, m driver.Message) (struct{}, error) {
		if m.Mailbox == driver.Requests {
			return struct{}{}, fmt.Errorf("%w: the mailbox %s takes only a PUT", cluster.ErrInvalid, m.Mailbox)
		}
		return struct{}{}, store.Post(ctx, m)
	})
}

func serveDocument(mux *http.ServeMux, at documentPath, store cluster.RuleStore) {
	accept(mux, at.put(), store.PutRules)
	serve(mux, at.version(), func(r *http.Request) (cluster.Version, error) { return store.RulesVersion(r.Context()) })
	serve(mux, at.history(), func(r *http.Request) ([]cluster.Revision, error) { return store.RulesHistory(r.Context()) })
	serve(mux, at.get(), func(r *http.Request) (cluster.Revision, error) {
		number, err := strconv.ParseInt(cmp.Or(r.FormValue("number"), "0"), 10, 64)
		if err != nil {
			return cluster.Revision{}, fmt.Errorf("%w: number is not an integer", cluster.ErrInvalid)
		}
		return store.Rules(r.Context(), number)
	})
}

func accept[In, Out any](mux *http.ServeMux, e endpoint, run func(context.Context, In) (Out, error)) {
	serve(mux, e, func(r *http.Request) (out Out, err error) {
		var in In
		if err := jsonhttp.Read(r, e.maxRequest, &in); err != nil {
			return out, fmt.Errorf("%w: %w", cluster.ErrInvalid, err)
		}
		return run(r.Context(), in)
	})
}

func serve[Out any](mux *http.ServeMux, e endpoint, run func(*http.Request) (Out, error)) {
	mux.HandleFunc(e.method+" "+e.path, func(w http.ResponseWriter, r *http.Request) {
		out, err := run(r)
		if err != nil {
			status, body := failureOf(err)
			jsonhttp.Write(w, jsonhttp.Status(err, status), body)
			return
		}
		jsonhttp.Write(w, http.StatusOK, out)
	})
}
