package httpstore_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cluster/httpstore"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cluster/storetest"
	"github.com/weir-go/weir/flow"
)

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, servers ...string) *httpstore.Store {
	store, err := httpstore.New(servers, "token\n")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func take() []driver.Op {
	return []driver.Op{{Verb: driver.Take, Key: "k", Cost: 1, Limit: driver.LimitOf(flow.Spec{Limit: 100, Per: 24 * time.Hour})}}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) cluster.Store { return open(t, serve(t, httpstore.Handler(memstore.New()))+"/") })
	storetest.RunAtomic(t, func(t *testing.T) cluster.Store { return open(t, serve(t, httpstore.Handler(memstore.New()))+"/") })
}

func TestChargeMovesOnFromAServerThatItCannotReach(t *testing.T) {
	backend := httpstore.Handler(memstore.New())
	untrusted := httptest.NewUnstartedServer(backend)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()

	results, err := open(t, untrusted.URL, serve(t, backend)).Do(t.Context(), take())
	require.NoError(t, err)
	assert.Equal(t, 1, results[0].Usage.Used)
}

func TestLostReplyIsChargedOnce(t *testing.T) {
	backend := httpstore.Handler(memstore.New())
	lossy := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		backend.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}))
	good := serve(t, backend)

	store := open(t, lossy, good)
	_, err := store.Do(t.Context(), take())
	require.Error(t, err)
	results, err := store.Do(t.Context(), take())
	require.NoError(t, err, "the next call goes to the next server")
	assert.Equal(t, 2, results[0].Usage.Used)

	fleet, err := open(t, lossy, good).Heartbeat(t.Context(), driver.Beat{ID: "a", Weight: 1, TTL: time.Hour})
	require.NoError(t, err, "a heartbeat can be repeated")
	assert.Equal(t, 1, fleet.Size)
}

func TestFrozenServerIsLeft(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	frozen := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		giveUp()
		<-r.Context().Done()
	}))
	store := open(t, frozen, serve(t, httpstore.Handler(memstore.New())))
	_, err := store.Do(ctx, take())
	require.ErrorIs(t, err, context.Canceled)
	_, err = store.Do(t.Context(), take())
	assert.NoError(t, err)
}

func TestOtherServersRepliesAreNotTheStores(t *testing.T) {
	_, err := open(t, serve(t, http.NotFoundHandler())).Rules(t.Context(), 0)
	require.ErrorContains(t, err, "404")
	assert.NotErrorIs(t, err, cluster.ErrNoRules)

	for _, reply := range []string{"[]", "<html>"} {
		server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
			_, _ = io.WriteString(w, reply)
		}))
		_, err = open(t, server).Do(t.Context(), take())
		assert.Error(t, err, reply)
	}
}

func TestNewRefusesBadSettings(t *testing.T) {
	for _, servers := range [][]string{nil, {"localhost:7070"}, {"redis://localhost"}, {"http://"}, {"http://me:secret@localhost"}} {
		_, err := httpstore.New(servers, "token")
		require.Error(t, err, servers)
		assert.NotContains(t, err.Error(), "secret")
	}
	_, err := httpstore.New([]string{"http://localhost"}, " ")
	assert.ErrorContains(t, err, "token is empty")
}

func TestHandlerBoundsBodies(t *testing.T) {
	w := httptest.NewRecorder()
	body := strings.NewReader("[" + strings.Repeat(" ", 2<<20) + "]")
	httpstore.Handler(memstore.New()).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/ops", body))
	assert.Equal(t, http.StatusRequestEntityTooLarge, w.Code)
}

func TestOlderServerFailsOnlyCalendars(t *testing.T) {
	store := open(t, serve(t, httpstore.Handler(beforeCalendars{memstore.New()})))
	daily := driver.Op{Verb: driver.Take, Key: "c", Cost: 1, Limit: driver.LimitOf(flow.Spec{Algorithm: flow.Calendar, Limit: 5, Period: flow.Day})}
	linked := take()[0]
	linked.Linked = true
	results, err := store.Do(t.Context(), []driver.Op{linked, daily, take()[0]})
	require.NoError(t, err)
	assert.Contains(t, results[1].Err, "algorithm")
	assert.Equal(t, []int{1, 2}, []int{results[0].Usage.Used, results[2].Usage.Used})
}

type beforeCalendars struct{ cluster.Store }

func (s beforeCalendars) Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	for i := range ops {
		if ops[i].Limit.Algorithm == flow.Calendar {
			ops[i].Limit.Algorithm = "unknown"
		}
	}
	return s.Store.Do(ctx, ops)
}
