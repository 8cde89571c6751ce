package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/dashboard/internal/board"
	"github.com/weir-go/weir/internal/report"
)

const benchResources = 1000

// busyGuard returns a guard with two rules on each resource, and a function that
// makes calls of many lengths to all of them.
func busyGuard(b *testing.B, opts ...weir.Option) (*weir.Guard, func()) {
	guard, err := weir.New(append(opts, weir.WithRules(weir.Flow("*").TokenBucket(1e6, time.Second), weir.Breaker("*").ErrorRatio(0.5)))...)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, guard.Close()) })
	return guard, func() {
		var entries []weir.Entry
		for i := range 20 * benchResources {
			entry, err := guard.Entry(context.Background(), fmt.Sprintf("GET /orders/%d", i%benchResources))
			require.NoError(b, err)
			entries = append(entries, entry)
		}
		for i := range entries {
			entries[len(entries)-1-i].Exit(nil)
		}
	}
}

// BenchmarkTick is what Handler spends each second.
func BenchmarkTick(b *testing.B) {
	guard, traffic := busyGuard(b)
	var view board.Board
	reporter := report.New(guard)
	for b.Loop() {
		b.StopTimer()
		traffic()
		b.StartTimer()
		view.Update(time.Now(), []board.Reading{{Report: reporter.Report()}})
	}
}

// BenchmarkOverview is what each open page costs each second.
func BenchmarkOverview(b *testing.B) {
	guard, traffic := busyGuard(b)
	s, reporter, began := &site{config: configure("", nil)}, report.New(guard), time.Now()
	for second := range 600 {
		if second%3 == 0 {
			traffic()
		}
		report := reporter.Report()
		report.Time = began.Add(time.Duration(second) * time.Second)
		s.board.Update(report.Time, []board.Reading{{Report: report}})
	}
	handler := s.handler()
	for b.Loop() {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/overview", nil))
		b.ReportMetric(float64(w.Body.Len()), "reply-bytes")
	}
}

// BenchmarkFleetTick is what Fleet spends on new reports from ten instances.
func BenchmarkFleetTick(b *testing.B) {
	store := memstore.New()
	guard, traffic := busyGuard(b, weir.WithStore(store, cluster.WithHeartbeat(50*time.Millisecond)))
	var rounds [2][]cluster.Instance
	for round := range rounds {
		traffic()
		want := guard.Snapshot().Resources[0].Passed
		var reported cluster.Instance
		require.Eventually(b, func() bool {
			instances, _ := store.Instances(b.Context())
			if len(instances) > 0 {
				reported = instances[0]
			}
			report, _ := report.Parse(reported.Report)
			return report.Resource("GET /orders/0").Passed == want
		}, time.Minute, 50*time.Millisecond)
		for i := range 10 {
			rounds[round] = append(rounds[round], cluster.Instance{ID: strconv.Itoa(i), Report: reported.Report})
		}
	}
	require.NoError(b, guard.Close())
	for b.Loop() {
		b.StopTimer()
		var view board.Board
		var reports board.Reader
		view.Update(time.Now(), reports.Read(rounds[0], time.Hour))
		b.StartTimer()
		view.Update(time.Now(), reports.Read(rounds[1], time.Hour))
	}
	b.ReportMetric(float64(len(rounds[1][0].Report)), "report-bytes")
}
