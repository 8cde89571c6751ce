package routetest

import (
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

// Arrangement is one way to put Weir before some routes.
type Arrangement struct {
	// Build returns the application. Its handlers answer 200.
	Build func(t *testing.T, guard *weir.Guard, routes []Route) http.Handler
	// Stripped says that the middleware stands behind an http.StripPrefix of the group.
	Stripped bool
}

const (
	rounds   = 12
	rules    = 10
	requests = 40
)

// Run checks both properties on seeded random applications.
func Run(t *testing.T, a Arrangement) {
	t.Run("a request meets the rules of the model, each once", func(t *testing.T) {
		for seed := range uint64(rounds) {
			a.checkModel(t, generator{rand.New(rand.NewPCG(seed, 0))})
		}
	})
	t.Run("another rule changes no rule's answers", func(t *testing.T) {
		for seed := range uint64(rounds) {
			a.checkIndependence(t, generator{rand.New(rand.NewPCG(seed, 1))})
		}
	})
}

func newGuard(t *testing.T, rules []weir.Rule) *weir.Guard {
	guard, err := weir.New(weir.WithRules(rules...), weir.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, guard.Close()) })
	return guard
}

func send(h http.Handler, r request) int {
	w, req := httptest.NewRecorder(), httptest.NewRequest(r.method, r.path, nil)
	req.Host = Host
	h.ServeHTTP(w, req)
	return w.Code
}

// rule returns a rule of some kind that admits so many calls.
func (g generator) rule(name string, s scope, limit int, shadow bool) weir.Rule {
	var r weir.Rule = weir.Flow(s.resource).Named(name).Except(s.except...).SlidingLog(limit, time.Hour)
	if g.IntN(2) == 0 {
		r = weir.Hotspot(s.resource, "ip").Named(name).Except(s.except...).SlidingLog(limit, time.Hour)
	}
	plain, err := weir.Collect(r)
	if err != nil {
		panic(err)
	}
	for i := range plain.Flow {
		plain.Flow[i].Shadow = shadow
	}
	for i := range plain.Hotspot {
		plain.Hotspot[i].Shadow = shadow
	}
	return plain
}

func (a Arrangement) checkModel(t *testing.T, g generator) {
	var scopes []scope
	var all []weir.Rule
	for i := range rules {
		scopes = append(scopes, g.scope())
		all = append(all, g.rule(strconv.Itoa(i), scopes[i], 0, true))
	}
	guard := newGuard(t, all)
	h := a.Build(t, guard, g.routes())
	before := guard.Snapshot()
	for range requests {
		r := g.request()
		// An outer mux answers an unclean path itself.
		unclean := !a.Stripped && g.IntN(5) == 0
		if unclean {
			r.path = strings.Replace(r.path, "/users", "//users", 1)
		}
		send(h, r)
		after := guard.Snapshot()
		for i, s := range scopes {
			// A router may name the route of an unclean path, and so except it.
			if unclean && s.except != nil {
				continue
			}
			var want uint64
			if s.meets(r, a.Stripped) {
				want = 1
			}
			was, is := before.Rule(strconv.Itoa(i)), after.Rule(strconv.Itoa(i))
			require.Equal(t, weir.Decisions{Passed: want, Shadowed: want},
				weir.Decisions{Passed: is.Passed - was.Passed, Shadowed: is.Shadowed - was.Shadowed}, "%v under %q", r, s)
		}
		before = after
	}
}

func (a Arrangement) checkIndependence(t *testing.T, g generator) {
	var own []weir.Rule
	for i := range rules / 2 {
		own = append(own, g.rule(strconv.Itoa(i), g.scope(), 1+g.IntN(3), g.IntN(4) == 0))
	}
	routes, alone, among := g.routes(), newGuard(t, own), newGuard(t, own)
	first, second := a.Build(t, alone, routes), a.Build(t, among, routes)
	for i := range 2 * requests {
		if i%5 == 0 {
			others := []weir.Rule{g.rule("shadow", g.scope(), 0, true), g.rule("loose", g.scope(), 1000, false)}
			require.NoError(t, among.SetRules(slices.Concat(others[:g.IntN(3)], own)...))
		}
		r := g.request()
		require.Equal(t, send(first, r), send(second, r), "request %d, %v", i, r)
	}
	want, got := alone.Snapshot(), among.Snapshot()
	for _, r := range want.Rules {
		require.Equal(t, r.Decisions, got.Rule(r.Name).Decisions, r.Resource)
	}
}
