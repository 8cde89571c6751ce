package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

const patience = time.Minute

type replica struct {
	*service
	api, admin *httptest.Server
}

// fleet is two replicas, which take requests in turn.
type fleet struct {
	t        *testing.T
	replicas [2]replica
	turn     atomic.Int64
}

// onBothStores runs a test on real Redis and on memstore.
func onBothStores(t *testing.T, l limits, test func(*testing.T, *fleet)) {
	t.Run("redis", func(t *testing.T) {
		server := redistest.Start(t)
		test(t, newFleet(t, l, func() cluster.Store { return redisstore.New(server.Client(), "saas") }))
	})
	t.Run("memstore", func(t *testing.T) {
		store := memstore.New()
		test(t, newFleet(t, l, func() cluster.Store { return store }))
	})
}

func newFleet(t *testing.T, l limits, store func() cluster.Store) *fleet {
	// A month may end at midnight.
	if left := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < 3*time.Minute {
		time.Sleep(left + time.Second)
	}
	f := &fleet{t: t}
	for i := range f.replicas {
		// A busy test machine must not pass for an outage of the store.
		s, err := newService(l, providers{simulateModel, simulateCharge}, weir.WithStore(store(), cluster.WithTimeout(10*time.Second)))
		require.NoError(t, err)
		r := replica{s, httptest.NewServer(s.api()), httptest.NewServer(s.admin())}
		r.api.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = 64
		t.Cleanup(func() {
			r.api.Close()
			r.admin.Close()
			s.guard.Close()
		})
		f.replicas[i] = r
	}
	return f
}

type response struct {
	status int
	header http.Header
	body   string
}

// send takes a request such as "POST /login", with a form. Tenant 0 has no key.
func (f *fleet) send(server *httptest.Server, tenant int, request, form string) response {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(f.t.Context(), method, server.URL+path, strings.NewReader(form))
	if !assert.NoError(f.t, err) {
		return response{}
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if tenant != 0 {
		r.Header.Set("Authorization", "Bearer key-"+strconv.Itoa(tenant))
	}
	resp, err := server.Client().Do(r)
	if !assert.NoError(f.t, err) {
		return response{}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	assert.NoError(f.t, err)
	return response{resp.StatusCode, resp.Header, strings.TrimSpace(string(body))}
}

// callOn tries again when it is shed, as it may be on a busy machine.
func (f *fleet) callOn(r replica, tenant int, request, form string) response {
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if resp := f.send(r.api, tenant, request, form); resp.status != http.StatusServiceUnavailable || time.Since(start) > patience {
			return resp
		}
	}
}

func (f *fleet) call(tenant int, request, form string) response {
	return f.callOn(f.replicas[f.turn.Add(1)%2], tenant, request, form)
}

func (f *fleet) operate(request string) response { return f.send(f.replicas[0].admin, 0, request, "") }

// atOnce makes n calls, up to 32 at a time, and counts their statuses.
func atOnce(n int, call func(i int) response) map[int]int {
	var (
		mu   sync.Mutex
		wg   sync.WaitGroup
		next atomic.Int64
	)
	statuses := map[int]int{}
	for range 32 {
		wg.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				status := call(i).status
				mu.Lock()
				statuses[status]++
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	return statuses
}
