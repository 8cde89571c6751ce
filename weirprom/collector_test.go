package weirprom

import (
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/internal/metrics"
)

func newGuard(t *testing.T, opts ...weir.Option) *weir.Guard {
	t.Helper()
	guard, err := weir.New(opts...)
	require.NoError(t, err)
	t.Cleanup(func() { guard.Close() })
	return guard
}

// page scrapes through a registry that checks everything that it can.
func page(t *testing.T, c *Collector) string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(c))
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, w.Code, w.Body.String())
	return w.Body.String()
}

func assertLines(t *testing.T, page, want string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(want)) {
		assert.Contains(t, page, "\n"+strings.TrimSpace(line)+"\n")
	}
}

func call(t *testing.T, guard *weir.Guard, resource string, outcome weir.Outcome) {
	entry, _ := guard.Entry(t.Context(), resource, weir.Param("user", "secret-value"))
	entry.End(outcome)
}

func TestSeries(t *testing.T) {
	guard := newGuard(t, weir.WithStore(memstore.New()), weir.WithRules(
		weir.Flow("api").SlidingLog(4, time.Hour).Named("cap"),
		weir.Hotspot("api", "user").SlidingLog(1, time.Hour).Named("trial").Shadow(),
		weir.Breaker("db").ConsecutiveErrors(1).OpenFor(time.Hour).Named("fuse"),
	))
	file := guard.Source("file")
	require.NoError(t, file.Set("v7", weir.Flow("idle").Concurrency(1).Named("off").Disabled()))
	file.Fail(errors.New("bad edit"))
	held, err := guard.Entry(t.Context(), "api", weir.Param("user", "secret-value"))
	require.NoError(t, err)
	defer held.Exit(nil)
	for _, outcome := range []weir.Outcome{weir.Success, weir.Success, weir.Ignored, weir.Success} {
		call(t, guard, "api", outcome)
	}
	call(t, guard, "db", weir.Failure)

	text := page(t, NewCollector(guard))
	assertLines(t, text, `
		weir_calls_total{resource="api",result="passed"} 4
		weir_calls_total{resource="api",result="refused"} 1
		weir_calls_finished_total{resource="api",result="success"} 2
		weir_calls_finished_total{resource="api",result="ignored"} 1
		weir_calls_finished_total{resource="db",result="failure"} 1
		weir_calls_in_flight{resource="api"} 1
		weir_decisions_total{resource="api",result="passed",rule="cap"} 4
		weir_decisions_total{resource="api",result="refused",rule="cap"} 1
		weir_decisions_total{resource="api",result="shadowed",rule="trial"} 3
		weir_decisions_total{resource="db",result="refused",rule="fuse"} 0
		weir_breaker_state{resource="db",rule="fuse"} 2
		weir_breaker_opened_total{resource="db",rule="fuse"} 1
		weir_hotspot_keys{rule="trial"} 1
		weir_rule_info{kind="flow",mode="disabled",rule="off",source="file"} 1
		weir_rule_info{kind="hotspot",mode="shadow",rule="trial",source="code"} 1
		weir_rules_source_info{source="file",version="v7"} 1
		weir_rules_source_ok{source="code"} 1
		weir_rules_source_ok{source="file"} 0
		weir_rules_version `+strconv.FormatUint(guard.Version(), 10)+`
		weir_fleet_instances 1`)
	assert.NotContains(t, text, "secret-value")

	require.NoError(t, guard.ForceBreaker("db", breaker.ForcedClosed))
	assertLines(t, page(t, NewCollector(guard)), `weir_breaker_state{resource="db",rule="fuse"} 4`)
}

func TestLatencyBuckets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newGuard(t)
		for _, d := range []time.Duration{80 * time.Millisecond, 101 * time.Millisecond, 819 * time.Millisecond, time.Minute} {
			entry, err := guard.Entry(t.Context(), "api")
			require.NoError(t, err)
			time.Sleep(d)
			entry.Exit(nil)
		}
		assertLines(t, page(t, NewCollector(guard, WithBuckets(1, .1, 1, math.Inf(1), math.NaN()))), `
			weir_call_duration_seconds_bucket{resource="api",le="0.1"} 1
			weir_call_duration_seconds_bucket{resource="api",le="1"} 3
			weir_call_duration_seconds_bucket{resource="api",le="+Inf"} 4
			weir_call_duration_seconds_sum{resource="api"} 61`)
	})
}

func TestOddNamesNeverCollide(t *testing.T) {
	long := strings.Repeat("é", 200)
	names := []string{"a\xff", "a\xfe", "a?", metrics.Label("a\xff"), long + "1", long + "2", "q\"\n\\", weir.OverflowResource, weir.OverflowResource + "…"}
	guard := newGuard(t, weir.WithMaxResources(len(names)), weir.WithRules(weir.Flow("*").SlidingLog(9, time.Hour).Named(long)))
	for _, name := range names {
		call(t, guard, name, weir.Success)
	}
	for i := range 5 {
		call(t, guard, "past the cap "+strconv.Itoa(i), weir.Success)
	}
	text := page(t, NewCollector(guard))
	assert.Equal(t, len(names)+1, strings.Count(text, "\nweir_calls_in_flight{"))
	assertLines(t, text, `
		weir_calls_total{resource="(other)",result="passed"} 1
		weir_calls_total{resource="(other)…",result="passed"} 5`)
}

func TestScrapesWhileResourcesAndRulesChange(t *testing.T) {
	guard := newGuard(t, weir.WithMaxResources(8))
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 2000 {
			if i%20 == 0 {
				assert.NoError(t, guard.SetRules(weir.Flow("*"+strconv.Itoa(i/20%10)).Concurrency(1)))
			}
			call(t, guard, strconv.Itoa(i), weir.Success)
		}
	})
	for range 50 {
		assert.LessOrEqual(t, strings.Count(page(t, NewCollector(guard)), "\nweir_calls_in_flight{"), 8+1)
	}
	wg.Wait()
}
