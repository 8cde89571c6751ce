package loadgen_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/bench/loadgen"
)

func TestOnlyLoopbackIsAccepted(t *testing.T) {
	for _, addr := range []string{"192.0.2.1:80", "example.invalid:80", "127.0.0.1"} {
		_, err := loadgen.NewClient(addr, time.Second, true)
		assert.ErrorContains(t, err, "loopback")
	}
}

func TestEveryRequestIsAccountedFor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Priority") != "critical" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	client, err := loadgen.NewClient(server.Listener.Addr().String(), time.Minute, true)
	require.NoError(t, err)
	defer client.Close()

	critical := 0
	mix := func(rng *rand.Rand, _ time.Duration) loadgen.Request {
		if rng.IntN(4) > 0 {
			return loadgen.Request{Path: "/"}
		}
		critical++
		return loadgen.Request{Path: "/", Priority: "critical"}
	}
	sum := client.Offer(1, loadgen.Phase{Mix: mix, Rate: 1000, Span: 200 * time.Millisecond}).Summarize(time.Minute)
	assert.InDelta(t, 200, sum.Sent, 45)
	assert.Equal(t, critical, sum.Good)
	assert.Equal(t, sum.Sent-critical, sum.Shed)
}

func TestAnUploadArrivesWholeWithItsKey(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n, err := io.Copy(io.Discard, r.Body)
		assert.NoError(t, err)
		assert.EqualValues(t, 64<<10, n)
		assert.Equal(t, "alice", r.Header.Get("X-Api-Key"))
	}))
	defer server.Close()
	client, err := loadgen.NewClient(server.Listener.Addr().String(), time.Minute, true)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, client.Sender(loadgen.Request{Path: "/", Key: "alice", Upload: time.Millisecond}))
}

func TestEachRetryIsASample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refuse := loadgen.Sender(func(loadgen.Request) int { return http.StatusServiceUnavailable })
		phase := loadgen.Phase{Mix: loadgen.Get("/"), Rate: 100, Span: time.Second}
		once := refuse.Offer(1, phase)
		require.NotEmpty(t, once)
		phase.Retries, phase.Backoff = 2, time.Minute
		thrice := refuse.Offer(1, loadgen.Phase{Span: time.Second}, phase)
		assert.Len(t, thrice, 3*len(once))
		assert.Empty(t, thrice.Between(0, time.Second), "the silent phase")
		assert.Len(t, thrice.Between(time.Second, time.Minute), len(once))
	})
}

func TestCapacityCountsWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := loadgen.Sender(func(r loadgen.Request) int {
			time.Sleep(time.Duration(r.Work * float64(10*time.Millisecond)))
			return http.StatusOK
		})
		uneven := func(rng *rand.Rand, _ time.Duration) loadgen.Request { return loadgen.Request{Work: 2 * rng.Float64()} }
		assert.InDelta(t, 400, server.Capacity(uneven, 4, 10*time.Second), 1)
	})
}

func TestFairnessIsAgainstMaxMinShares(t *testing.T) {
	// With room for 10, demands of 2, 20 and 20 have shares of 2, 4 and 4.
	index := func(quiet, first, second int) float64 {
		var all loadgen.Samples
		for key, c := range map[string]struct{ asked, got int }{"a": {2, quiet}, "b": {20, first}, "c": {20, second}} {
			for i := range c.asked {
				all = append(all, &loadgen.Sample{Request: loadgen.Request{Key: key}})
				if i < c.got {
					all[len(all)-1].Status = http.StatusOK
				}
			}
		}
		return all.Fairness(10, time.Second)
	}
	assert.InDelta(t, 1, index(2, 4, 4), 1e-9)
	assert.InDelta(t, 2.0/3, index(0, 5, 5), 1e-9)
	assert.InDelta(t, 0.6, index(2, 8, 0), 1e-9)
	assert.Zero(t, index(0, 0, 0))
}

func TestLateAndLostAnswersAreNotGoodput(t *testing.T) {
	sum := loadgen.Samples{
		{Status: http.StatusOK, Latency: time.Millisecond},
		{Status: http.StatusOK, Latency: time.Second},
		{Status: 0, Latency: time.Second},
		{Status: http.StatusTooManyRequests, Due: time.Minute},
	}.Summarize(100 * time.Millisecond)
	assert.Equal(t, loadgen.Summary{Sent: 4, Good: 1, Shed: 1, P99: time.Second, LastShed: time.Minute}, sum)
}
