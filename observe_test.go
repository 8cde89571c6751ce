package weir_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/mask"
)

func TestCountsAddUpUnderLoadAndChange(t *testing.T) {
	rule := weir.Flow("r").Named("n")
	guarded(t, func(t *testing.T, g subject) {
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() { g.passes(5000, "r") })
		}
		for i := range 50 {
			g.set(rule.FixedWindow(12_000+i%2, day), weir.Flow("unused").Concurrency(1))
			assert.GreaterOrEqual(t, g.Snapshot().Resource("r").InFlight, 0)
		}
		wg.Wait()
		g.passes(1, "r")
		s := g.Snapshot()
		assert.Equal(t, weir.Decisions{Passed: 12_001, Refused: 8000}, s.Rule("n").Decisions)
		assert.Equal(t, weir.Refusals{Flow: 8000}, s.Resource("r").Refused)
		assert.InEpsilon(t, 12_000, s.Resource("r").Latency.Count, 0.1)
		assert.Equal(t, "unused", s.Rules[1].Resource)
	}, rule.FixedWindow(12_000, day))
}

func TestLatencyQuantiles(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		for i := range 1000 {
			entry := g.hold("r")
			time.Sleep(time.Duration(i+1) * time.Millisecond)
			entry.Exit(nil)
		}
		latency := g.Snapshot().Resource("r").Latency
		assert.InEpsilon(t, 500*time.Millisecond, latency.Quantile(0.5), 0.07)
		assert.InEpsilon(t, 990*time.Millisecond, latency.Quantile(0.99), 0.07)
		assert.InDelta(t, 500.5, latency.Seconds, 1e-9)
	})
}

func TestSecretsAreMasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newSubject(t, weir.WithPublicParams("header:X-Tenant"), weir.WithRules(
			weir.Hotspot("r", "header:X-Api-Key").TokenBucket(0, day).Shadow(),
			weir.Hotspot("r", "header:x-tenant").TokenBucket(0, day).Shadow(),
		))
		var keys []string
		g.Subscribe(func(e weir.Event) { keys = append(keys, e.Key) })
		g.passes(1, "r", weir.Param("header:X-Api-Key", "s3cret"), weir.Param("header:x-tenant", "acme"))
		synctest.Wait()
		assert.Equal(t, []string{mask.Policy(g.Snapshot().PublicParams).Show("cookie:sid", "s3cret"), "acme"}, keys)
		long := strings.Repeat("t", 500)
		assert.NotEqual(t, mask.Policy(g.Snapshot().PublicParams).Show("cookie:sid", long+"a"), mask.Policy{}.Show("cookie:sid", long+"b"))
		text, err := json.Marshal(g.Snapshot())
		require.NoError(t, err)
		assert.Contains(t, string(text), keys[0])
		assert.NotContains(t, string(text), "s3cret")
	})
}

func TestObserversCannotSlowOrCrashACall(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		stuck := make(chan struct{})
		defer close(stuck)
		var panics, exits, cancelled int
		g.Subscribe(func(weir.Event) { <-stuck })
		g.Subscribe(func(weir.Event) { panics++; panic("observer") })
		g.Subscribe(func(weir.Event) { exits++; runtime.Goexit() })
		g.Subscribe(func(weir.Event) { cancelled++ })()
		g.passes(10_000, "r")
		synctest.Wait()
		assert.Equal(t, []int{100, 100, 0}, []int{panics, exits, cancelled})
	}, weir.Flow("r").TokenBucket(0, day))
}

func TestLoggerHearsOfStateChangesOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		g := newSubject(t, weir.WithRules(fragile), weir.WithLogger(slog.New(slog.NewTextHandler(&out, nil))))
		g.trip()
		g.passes(100, "r")
		synctest.Wait()
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		require.Len(t, lines, 2)
		assert.Contains(t, lines[1], `level=WARN msg="weir: breaker open" resource=r rule=breaker:r`)
	})
}
