package main_test

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/httpstore"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/testkit/gotool"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// installed is the built command, and the directory that it runs in.
type installed struct {
	*testing.T
	binary, dir string
}

// running is a process, and what it printed after each label.
type running struct {
	*exec.Cmd
	said map[string]string
}

func (in installed) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(in.Context(), 2*time.Minute)
	in.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, in.binary, args...)
	cmd.Dir, cmd.Env = in.dir, []string{}
	return cmd
}

// start returns once the process has printed the label.
func (in installed) start(label string, args ...string) running {
	p := running{in.command(append(args, "--listen", "127.0.0.1:0")...), map[string]string{}}
	out, err := p.StdoutPipe()
	require.NoError(in, err)
	require.NoError(in, p.Start())
	in.Cleanup(p.kill)
	for lines := bufio.NewScanner(out); p.said[label] == ""; {
		require.True(in, lines.Scan(), "it ended before it said %s", label)
		name, value, _ := strings.Cut(lines.Text(), ":")
		p.said[name] = strings.TrimSpace(value)
	}
	return p
}

func (in installed) server(args ...string) running {
	return in.start("Viewer token", append([]string{"server"}, args...)...)
}

func (p running) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (in installed) client(token string, servers []running, opts ...httpstore.Option) *httpstore.Store {
	var urls []string
	for _, s := range servers {
		urls = append(urls, s.said["Listening"])
	}
	store, err := httpstore.New(urls, token, opts...)
	require.NoError(in, err)
	return store
}

func (in installed) get(url string, change func(*http.Request)) (status int, body string) {
	r, err := http.NewRequestWithContext(in.Context(), http.MethodGet, url, nil)
	require.NoError(in, err)
	change(r)
	response, err := http.DefaultClient.Do(r)
	require.NoError(in, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(in, err)
	return response.StatusCode, string(text)
}

func TestServerAndDemoProcesses(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "weir.exe")
	gotool.Run(t, ".", "build", "-buildvcs=false", "-o", binary, ".")
	for name, check := range map[string]func(installed){
		"GeneratedTokens": serverPrintsWorkingTokens,
		"Kill":            serverKeepsAcknowledgedEdits,
		"Failover":        serversShareRedis,
		"RedisCluster":    serversShareRedisCluster,
		"TLS":             serverSpeaksTLS,
		"Flags":           serverRefusesBadFlags,
		"Demo":            demoServesShopAndDashboard,
	} {
		t.Run(name, func(t *testing.T) { check(installed{t, binary, t.TempDir()}) })
	}
}

func serverPrintsWorkingTokens(in installed) {
	s := in.server()
	rule := weir.Flow("a").Concurrency(1)
	_, err := fleetrules.Write(in.Context(), in.client(s.said["Instance token"], []running{s}), cluster.Version{}, "", rule)
	assert.ErrorContains(in, err, "403")
	_, err = fleetrules.Write(in.Context(), in.client(s.said["Admin token"], []running{s}), cluster.Version{}, "", rule)
	assert.NoError(in, err)

	require.NoError(in, s.Process.Signal(os.Interrupt))
	assert.NoError(in, s.Wait())
}

func serverKeepsAcknowledgedEdits(in installed) {
	var acknowledged cluster.Version
	for range 4 {
		s := in.server("--token", "admin")
		assert.NotContains(in, s.said, "Admin token")
		store := in.client("admin", []running{s})
		if acknowledged.Number > 0 {
			kept, err := fleetrules.Read(in.Context(), store, acknowledged.Number)
			require.NoError(in, err)
			require.Equal(in, acknowledged, kept.Version)
		}
		// It dies among edits that go on until one fails.
		for edits := 0; ; edits++ {
			if edits == 3 {
				go func() { _ = s.Process.Kill() }()
			}
			version, err := fleetrules.Update(in.Context(), store, "", func(*weir.Rules) error { return nil })
			if err != nil {
				require.GreaterOrEqual(in, edits, 3, err)
				break
			}
			acknowledged = version
		}
		s.kill()
	}
}

func serversShareRedis(in installed) {
	serversShare(in, "--redis", "redis://"+redistest.Start(in.T).Addr)
}

func serversShareRedisCluster(in installed) {
	nodes, _ := redistest.StartCluster(in.T, 3)
	serversShare(in, "--redis-cluster", "--redis", "redis://"+nodes[0].Addr)
}

func serversShare(in installed, args ...string) {
	args = append(args, "--token", "admin")
	servers := []running{in.server(args...), in.server(args...)}
	store := in.client(servers[0].said["Instance token"], servers)
	guard, err := weir.New(
		weir.WithStore(store, cluster.WithID("web-1"), cluster.WithTimeout(time.Minute)),
		weir.WithRules(weir.Flow("export").SlidingLog(10, time.Hour).Cluster(cluster.Exact)))
	require.NoError(in, err)
	defer guard.Close()

	passed := 0
	for i := range 15 {
		if i == 6 {
			servers[0].kill()
			_, err := store.RulesVersion(in.Context())
			require.NoError(in, err)
		}
		if entry, err := guard.Entry(in.Context(), "export"); err == nil {
			entry.Exit(nil)
			passed++
		}
	}
	assert.Equal(in, 10, passed)
	assert.Zero(in, guard.Snapshot().Store.Fallbacks)
	assert.Eventually(in, func() bool {
		_, body := in.get(servers[1].said["Listening"]+"/api/overview", func(r *http.Request) {
			r.Header.Set("Authorization", "Bearer "+servers[1].said["Viewer token"])
		})
		return strings.Contains(body, `"id":"web-1"`) && strings.Contains(body, `"passed":10,"refused":5`)
	}, time.Minute, 100*time.Millisecond)
	_, err = fleetrules.Write(in.Context(), in.client("admin", servers[1:]), cluster.Version{}, "", weir.Flow("a").Concurrency(1))
	assert.NoError(in, err)
	assert.NoDirExists(in, filepath.Join(in.dir, "weir-data"))
}

func serverSpeaksTLS(in installed) {
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback
	defer lender.Close()
	cert := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	require.NoError(in, err)
	for name, block := range map[string]*pem.Block{"cert": {Type: "CERTIFICATE", Bytes: cert.Certificate[0]}, "key": {Type: "PRIVATE KEY", Bytes: key}} {
		require.NoError(in, os.WriteFile(filepath.Join(in.dir, name), pem.EncodeToMemory(block), 0o600))
	}
	s := in.server("--tls-cert", "cert", "--tls-key", "key")
	require.Contains(in, s.said["Listening"], "https://")
	_, err = in.client(s.said["Instance token"], []running{s}, httpstore.WithTransport(lender.Client().Transport)).RulesVersion(in.Context())
	assert.NoError(in, err)
}

func serverRefusesBadFlags(in installed) {
	for _, name := range []string{"server", "demo"} {
		help, err := in.command(name, "--help").Output()
		require.NoError(in, err)
		assert.Contains(in, string(help), "(default 127.0.0.1:", "it binds to loopback")
	}
	holder := in.server()
	for args, want := range map[string]string{
		"--tls-cert cert":              "2 .*go together",
		"--tls-cert no --tls-key no":   "1 .*TLS certificate",
		"--listen 7070":                "2 .*want host:port",
		"--token a --instance-token a": "2 .*two roles",
		"--data d --redis redis://" + strings.TrimPrefix(holder.said["Listening"], "http://"): "2 .*one or the other",
		"": "1 .*another server is using weir-data",
	} {
		cmd := in.command(strings.Fields("server --listen 127.0.0.1:0 " + args)...)
		out, _ := cmd.CombinedOutput()
		assert.Regexp(in, "^"+want, fmt.Sprint(cmd.ProcessState.ExitCode(), " ", string(out)), args)
	}
}

func demoServesShopAndDashboard(in installed) {
	url := in.start("Dashboard", "demo").said["Dashboard"]
	plain := func(*http.Request) {}
	_, page := in.get(url, plain)
	assert.Contains(in, page, "<title>Weir</title>")
	status, _ := in.get(url+"admin/orders", plain)
	assert.Equal(in, http.StatusForbidden, status)
	status, body := in.get(url+"api/rules", func(r *http.Request) { r.Host = "other.example" })
	assert.Equal(in, http.StatusForbidden, status)
	assert.Contains(in, body, "only to localhost")
}
