package control_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/httpstore"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cluster/storetest"
	"github.com/weir-go/weir/cmd/weir/internal/control"
)

const (
	admin, instance, viewer = "admin-token", "instance-token", "viewer-token"

	someRules = "access:\n  - {name: keys, resource: a, param: 'header:Key', allow: [HUSH-HUSH]}\n"
)

type server struct{ http.Handler }

func newServer(t *testing.T, store cluster.Store) server {
	handler, err := control.New(t.Context(), control.Config{
		Store: store, Tokens: control.Tokens{Admin: admin, Instance: instance, Viewer: viewer}, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	return server{handler}
}

// send takes a request such as "GET /rules", and headers in pairs.
func (s server) send(token, request, body string, header ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	s.ServeHTTP(w, r)
	return w
}

func TestStoreConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) cluster.Store {
		listening := httptest.NewServer(newServer(t, memstore.New()))
		t.Cleanup(listening.Close)
		store, err := httpstore.New([]string{listening.URL}, admin)
		require.NoError(t, err)
		return store
	})
}

func TestEachTokenHasItsRole(t *testing.T) {
	s := newServer(t, memstore.New())
	for request, allowed := range map[string]string{
		"GET /": "anyone", "GET /assets/main.js": "anyone", "GET /healthz": "anyone",
		"GET /metrics": viewer, "GET /api/overview": viewer, "GET /api/rules": viewer, "GET /api/rule": viewer, "GET /api/rollback": viewer,
		"POST /v1/ops": instance, "POST /v1/heartbeat": instance, "POST /v1/leave": instance, "GET /v1/instances": instance,
		"GET /v1/rules": instance, "GET /v1/rules/version": instance, "GET /v1/rules/history": instance,
		"PUT /v1/rules": admin, "GET /rules": admin, "PUT /rules": admin,
		"POST /api/rule": admin, "PUT /api/rule": admin, "DELETE /api/rule": admin, "POST /api/rollback": admin,
		"GET /api/actions": viewer, "GET /api/revision": viewer, "POST /api/lookup": admin, "POST /api/action": admin, "DELETE /api/action": admin,
		"POST /api/diff": admin, "GET /v1/actions": instance, "GET /v1/messages": instance, "POST /v1/messages": instance,
		"PUT /v1/actions": admin, "PUT /v1/messages": admin,
		"GET /assets/api/overview": viewer, "GET /assets/api%2Frules": viewer,
	} {
		for _, token := range []string{"", "wrong", admin + "x", admin, instance, viewer} {
			status := s.send(token, request, "").Code
			refused := status == http.StatusUnauthorized || status == http.StatusForbidden
			assert.Equal(t, allowed != "anyone" && token != allowed && token != admin, refused, "%s with %q: %d", request, token, status)
		}
	}
}

func TestCrossSiteWritesAreRefused(t *testing.T) {
	s := newServer(t, memstore.New())
	for _, request := range []string{"PUT /rules", "PUT /v1/rules", "POST /v1/ops", "POST /api/rule"} {
		assert.Equal(t, http.StatusForbidden, s.send(admin, request, "{}", "Sec-Fetch-Site", "cross-site").Code, request)
		assert.Equal(t, http.StatusForbidden, s.send(admin, request, "{}", "Origin", "https://other.example").Code, request)
	}
}

func TestRulesFileChangesByCompareAndSet(t *testing.T) {
	s := newServer(t, memstore.New())
	require.Equal(t, http.StatusOK, s.send(admin, "PUT /rules?note=first", someRules).Code)
	read := s.send(admin, "GET /rules", "")
	assert.Contains(t, read.Body.String(), "HUSH-HUSH")
	assert.Contains(t, s.send(viewer, "GET /api/rules", "").Body.String(), `"note":"first"`)
	assert.NotContains(t, s.send(admin, "GET /api/rule?name=keys", "").Body.String(), "HUSH")

	tag := read.Header().Get("ETag")
	assert.Equal(t, http.StatusPreconditionRequired, s.send(admin, "PUT /rules", "{}").Code)
	assert.Equal(t, http.StatusOK, s.send(admin, "PUT /rules", read.Body.String(), "If-Match", tag).Code)
	assert.Equal(t, http.StatusPreconditionFailed, s.send(admin, "PUT /rules", "{}", "If-Match", tag).Code)
	assert.Equal(t, http.StatusRequestEntityTooLarge, s.send(admin, "PUT /rules", strings.Repeat("#", cluster.MaxRules+1)).Code)
	invalid := s.send(admin, "PUT /rules", "flow:\n  - {resource: a}\n", "If-Match", "*")
	assert.Equal(t, http.StatusUnprocessableEntity, invalid.Code)
	assert.Contains(t, invalid.Body.String(), "line 2")
	assert.Equal(t, http.StatusOK, s.send(admin, "PUT /rules", "{}", "If-Match", "*").Code)
	assert.Contains(t, s.send(viewer, "GET /metrics", "").Body.String(), "weir_server_rules_revision 3\n")
}

type downStore struct{ cluster.Store }

func (downStore) RulesVersion(context.Context) (cluster.Version, error) {
	return cluster.Version{}, errors.New("cannot reach redis.internal")
}

func TestHealthAndMetricsFollowTheStore(t *testing.T) {
	up := newServer(t, memstore.New())
	require.Equal(t, http.StatusOK, up.send(instance, "POST /v1/heartbeat", `{"id": "a", "weight": 1, "ttl": 3600000000000}`).Code)
	assert.Equal(t, http.StatusOK, up.send("", "GET /healthz", "").Code)
	metrics := up.send(viewer, "GET /metrics", "").Body.String()
	assert.Contains(t, metrics, "weir_server_instances 1\n")
	assert.Contains(t, metrics, `weir_calls_total{resource="GET /healthz",result="passed"} 1`)

	down := newServer(t, downStore{memstore.New()})
	health := down.send("", "GET /healthz", "")
	assert.Equal(t, http.StatusServiceUnavailable, health.Code)
	assert.NotContains(t, health.Body.String(), "redis.internal")
	assert.Contains(t, down.send(viewer, "GET /metrics", "").Body.String(), "weir_server_store_up 0\n")
}

func TestTokensComplete(t *testing.T) {
	complete := func(given control.Tokens) control.Tokens {
		tokens, err := given.Complete()
		require.NoError(t, err)
		return tokens
	}
	first := complete(control.Tokens{})
	assert.NotEqual(t, first.Instance, complete(control.Tokens{}).Instance)
	assert.Equal(t, first, complete(control.Tokens{Admin: first.Admin}))
	assert.Equal(t, viewer, complete(control.Tokens{Viewer: viewer}).Viewer)
	for _, bad := range []control.Tokens{{Admin: "same", Instance: "same"}, {Admin: "two words"}, {Viewer: "é"}} {
		_, err := bad.Complete()
		assert.Error(t, err, bad)
	}
}

func TestAnInstanceCannotMakeRequestsOfOthers(t *testing.T) {
	const request = `{"mailbox": "requests", "from": "a", "ttl": 1000000000, "data": "e30="}`
	s := newServer(t, memstore.New())
	assert.Equal(t, http.StatusBadRequest, s.send(instance, "POST /v1/messages", request).Code)
	assert.Equal(t, http.StatusOK, s.send(admin, "PUT /v1/messages", request).Code)
}

func TestAStoreWithoutActionsSaysSo(t *testing.T) {
	s := newServer(t, struct{ cluster.Store }{memstore.New()})
	assert.Equal(t, http.StatusOK, s.send(admin, "PUT /rules", someRules).Code)
	assert.Contains(t, s.send(viewer, "GET /api/actions", "").Body.String(), "cannot carry actions")
	assert.Contains(t, s.send(admin, "POST /api/action", `{"kind": "shadow", "rule": "keys"}`).Body.String(), "cannot carry actions")
}

func TestBadTokenFilesAreRefusedWithoutQuotingThem(t *testing.T) {
	for _, text := range []string{"ann HUSH", "ann HUSH admin", "\nann admin HUSH more"} {
		_, err := control.ParseTokens(text)
		require.ErrorContains(t, err, "line ")
		assert.NotContains(t, err.Error(), "HUSH")
	}
}

func TestAdminAddressLetsOnlyThisMachineReadWithoutAToken(t *testing.T) {
	guard, err := weir.New()
	require.NoError(t, err)
	defer guard.Close()
	config := control.AdminConfig{Guard: guard, Tokens: control.Tokens{Admin: admin, Viewer: viewer}, Ready: make(chan struct{})}
	public := server{control.NewAdmin(config)}
	config.OnLoopback = true
	local := server{control.NewAdmin(config)}

	assert.Equal(t, http.StatusOK, local.send("", "GET http://localhost/metrics", "").Code)
	assert.Equal(t, http.StatusForbidden, local.send("", "POST http://localhost/api/action", "{}").Code)
	assert.Equal(t, http.StatusUnauthorized, local.send("", "GET http://other.example/api/overview", "").Code)
	assert.Equal(t, http.StatusUnauthorized, public.send("", "GET http://localhost/metrics", "").Code)
	assert.Equal(t, http.StatusOK, public.send(viewer, "GET /metrics", "").Code)
	assert.Equal(t, http.StatusServiceUnavailable, public.send("", "GET /healthz", "").Code, "it is not ready")
}
