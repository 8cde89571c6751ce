package main

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir-go/weir/internal/testkit/redistest"
)

const envoyConfig = "{domain: d, descriptors: [{key: user, rate_limit: {unit: year, requests_per_unit: 2}}]}"

// startEnvoy returns the gRPC address, and the HTTP and the debug port.
func startEnvoy(t *testing.T, args ...string) (address string, api, debug serving) {
	t.Helper()
	s := startCommand(t, append([]string{"envoy", "--http-listen", "127.0.0.1:0", "--debug-listen", "127.0.0.1:0", "--redis-timeout", "10s"}, args...)...)
	urls := regexp.MustCompile(`http://\S+`).FindAllString(s.banner, -1)
	return s.url, serving{url: urls[0], log: s.log}, serving{url: urls[1]}
}

func askEnvoy(api serving) int {
	status, _ := api.send(http.MethodPost, "/json", `{"domain": "d", "descriptors": [{"entries": [{"key": "user", "value": "a"}]}]}`)
	return status
}

func checkHealth(t *testing.T, address string, creds credentials.TransportCredentials) (*grpc.ClientConn, error) {
	t.Helper()
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(creds))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	reply, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{Service: "ratelimit"})
	if err == nil {
		assert.Equal(t, healthpb.HealthCheckResponse_SERVING, reply.GetStatus())
	}
	return conn, err
}

func TestEnvoyRunsOnTheVariablesOfIstiosSample(t *testing.T) {
	root, redis := t.TempDir(), redistest.Start(t)
	require.NoError(t, os.MkdirAll(filepath.Join(root, "ratelimit", "config"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(root, "ratelimit", "config", "config.yaml"), []byte(envoyConfig), 0o600))
	for name, value := range map[string]string{
		"LOG_LEVEL": "debug", "REDIS_SOCKET_TYPE": "tcp", "REDIS_URL": redis.Addr, "USE_STATSD": "false",
		"RUNTIME_ROOT": root, "RUNTIME_SUBDIRECTORY": "ratelimit", "RUNTIME_WATCH_ROOT": "false", "RUNTIME_IGNOREDOTFILES": "true",
	} {
		t.Setenv(name, value)
	}
	address, first, debug := startEnvoy(t)
	_, second, _ := startEnvoy(t)
	assert.Equal(t, []int{200, 200, 429}, []int{askEnvoy(first), askEnvoy(second), askEnvoy(first)})
	assert.Equal(t, []int{200, 400}, []int{first.status("/healthcheck"), first.status("/json")})

	conn, err := checkHealth(t, address, insecure.NewCredentials())
	require.NoError(t, err)
	// A StringValue is on the wire what a request with only a domain is.
	err = conn.Invoke(t.Context(), "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit", wrapperspb.String("d"), new(wrapperspb.UInt32Value))
	require.ErrorContains(t, err, "code = Unknown desc = rate limit descriptor list must not be empty")

	for path, want := range map[string]string{
		"/rlconfig": "d.user: unit=YEAR requests_per_unit=2", "/stats": "rate_limit.d.user.over_limit: 1", "/weir/": "<title>",
		"/metrics": `ratelimit_service_total_requests{grpc_method="ShouldRateLimit"} 1`, "/weir/api/overview": "d.user",
	} {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			askEnvoy(second)
			_, page := debug.send(http.MethodGet, path, "")
			assert.Contains(c, page, want)
		}, time.Minute, 50*time.Millisecond, path)
	}
}

func TestEnvoyChecksClientCertificates(t *testing.T) {
	authority := redistest.NewAuthority(t)
	cert, key := authority.Issue("ratelimit.test")
	for name, value := range map[string]string{
		"GRPC_SERVER_USE_TLS": "true", "GRPC_SERVER_TLS_CERT": cert, "GRPC_SERVER_TLS_KEY": key,
		"GRPC_CLIENT_TLS_CACERT": authority.File, "GRPC_CLIENT_TLS_SAN": "envoy.test",
	} {
		t.Setenv(name, value)
	}
	address, _, _ := startEnvoy(t, "--config", fileWith(t, envoyConfig))
	roots, err := loadAuthority(authority.File)
	require.NoError(t, err)
	for client, admitted := range map[string]bool{"envoy.test": true, "other.test": false} {
		pair, err := tls.LoadX509KeyPair(authority.Issue(client))
		require.NoError(t, err)
		_, err = checkHealth(t, address, credentials.NewTLS(&tls.Config{RootCAs: roots, ServerName: "ratelimit.test", Certificates: []tls.Certificate{pair}}))
		assert.Equal(t, admitted, err == nil, "%s: %v", client, err)
	}
}

func TestEnvoyRefusesWhatItCannotDo(t *testing.T) {
	for _, setting := range []string{
		"CONFIG_TYPE=GRPC_XDS_SOTW", "BACKEND_TYPE=memcache", "USE_STATSD=true", "REDIS_PERSECOND=1", "TRACING_ENABLED=true",
		"SHADOW_MODE=maybe", "LOG_LEVEL=loud", "NEAR_LIMIT_RATIO=NaN", "GRPC_MAX_CONNECTION_AGE=1",
	} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			var log strings.Builder
			assert.Equal(t, exitFailure, run(t.Context(), console{err: &log}, []string{"envoy", "--config", filepath.Join(t.TempDir(), "missing")}))
			assert.Contains(t, log.String(), name+` is "`+value+`"`)
		})
	}
}

func TestEnvoysRedisVariables(t *testing.T) {
	for variables, want := range map[string]string{
		"REDIS_URL=/run/redis.sock REDIS_AUTH=p@ss":                         "unix://:p%40ss@/run/redis.sock",
		"REDIS_URL=r:6379 REDIS_SOCKET_TYPE=tcp REDIS_AUTH=u:p REDIS_TLS=1": "rediss://u:p@r:6379",
		"REDIS_URL=redis://r:6379/2":                                        "redis://r:6379/2",
		"REDIS_URL=a:1,b:2 REDIS_TYPE=CLUSTER":                              "redis://a:1?addr=b%3A2",
		"REDIS_URL=main,a:1,b:2 REDIS_TYPE=sentinel":                        "redis://a:1?addr=b%3A2",
	} {
		set := map[string]string{}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			set[name] = value
		}
		env, flags := environment{get: func(name string) string { return set[name] }}, new(redisFlags)
		env.configureRedis(flags)
		assert.Empty(t, env.faults)
		assert.Equal(t, want, flags.url)
		assert.Equal(t, strings.Contains(variables, "CLUSTER"), flags.isCluster)
		assert.Equal(t, strings.Contains(variables, "sentinel"), flags.master == "main")
	}
}

func TestRedisFlagsWinOverEnvoysVariables(t *testing.T) {
	set := map[string]string{"REDIS_URL": "a:1,b:2", "REDIS_TLS": "true", "REDIS_TLS_CACERT": "theirs.pem", "REDIS_TLS_CLIENT_CERT": "cert.pem"}
	env := environment{get: func(name string) string { return set[name] }}
	flags := &redisFlags{isCluster: true, tls: redisTLSFlags{authorityFile: "ours.pem"}}
	env.configureRedis(flags)
	assert.Empty(t, env.faults)
	assert.Equal(t, "rediss://a:1?addr=b%3A2", flags.url)
	assert.True(t, flags.isCluster)
	assert.Equal(t, redisTLSFlags{authorityFile: "ours.pem", certFile: "cert.pem"}, flags.tls)
}
