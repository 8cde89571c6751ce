package compat

import (
	"archive/zip"
	"bytes"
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
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/audit"
	"github.com/weir-go/weir/internal/testkit/gotool"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

const releasedCommit = "737cdbb"

// buildReleased builds testdata/released against the released commit, with the
// libraries of that commit's go.mod.
func buildReleased(t *testing.T) (program string) {
	if exec.Command("git", "cat-file", "-e", releasedCommit).Run() != nil {
		t.Skip("this needs a clone that has commit " + releasedCommit)
	}
	data, err := exec.Command("git", "-C", "../../..", "archive", "--format=zip", "-0", releasedCommit).Output()
	require.NoError(t, err)
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	require.NoError(t, os.CopyFS(filepath.Join(dir, "compat/released"), os.DirFS("testdata/released")))
	instance, err := os.ReadFile("instance.go")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "compat/instance.go"), instance, 0o600))
	program = filepath.Join(dir, "released.exe")
	gotool.Run(t, dir, "build", "-buildvcs=false", "-modfile=go.mod", "-o", program, "./compat/released")
	return program
}

// remote sends over a socket, so that both commits see the same client address.
func remote(url string) peer {
	return func(r *http.Request) *http.Response {
		r.RequestURI, r.URL.Scheme, r.URL.Host = "", "http", strings.TrimPrefix(url, "http://")
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			return &http.Response{Body: io.NopCloser(strings.NewReader(err.Error()))}
		}
		return response
	}
}

// startBoth returns an instance of each commit, once they have found each other.
func startBoth(t *testing.T, program string) (released, today peer) {
	server := redistest.Start(t)
	cmd := exec.CommandContext(t.Context(), program, server.Addr, limitsFile)
	cmd.Stderr = t.Output()
	_, err := cmd.StdinPipe() // it ends with this process
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	var url string
	_, err = fmt.Fscanln(stdout, &url)
	require.NoError(t, err)

	in := startToday(t, server.Client())
	site := httptest.NewServer(in)
	t.Cleanup(func() {
		site.Close()
		assert.NoError(t, in.Guard.Close())
	})
	released, today = remote(url), remote(site.URL)
	eventually(t, func(c *assert.CollectT) {
		for _, p := range []peer{released, today} {
			var store struct{ Instances int }
			p.decode(c, "/store", &store)
			assert.Equal(c, 2, store.Instances)
		}
	})
	blockAStranger(t, in, today)
	return released, today
}

// blockAStranger puts an action in force, which the released instance must not mind.
func blockAStranger(t *testing.T, in *Instance, today peer) {
	subject := action.Subject{Rule: in.Guard.Source(weir.CodeSource).Rules().Hotspot[0].ID(), Params: map[string]string{"user": "stranger"}}
	eventually(t, func(c *assert.CollectT) {
		_, err := action.NewDesk(in.Guard.Actions(), nil).Take(t.Context(), audit.Signature{}, action.Order{Kind: action.Block, Subject: subject})
		assert.NoError(c, err)
	})
	eventually(t, func(c *assert.CollectT) {
		_, body := today.send(get("/dashboard/api/actions"))
		assert.Contains(c, string(body), "it runs an older release")
	})
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 50*time.Millisecond)
}

func TestRollingUpgrade(t *testing.T) {
	program := buildReleased(t)
	for name, check := range map[string]func(t *testing.T, released, today peer){
		"LimitsReleasedFirst": shareLimits,
		"LimitsTodayFirst":    func(t *testing.T, released, today peer) { shareLimits(t, today, released) },
		"RulesAndReports":     shareRulesAndReports,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			released, today := startBoth(t, program)
			check(t, released, today)
		})
	}
}

func shareLimits(t *testing.T, first, second peer) {
	account := get("/shop/account")
	account.Header.Set("Authorization", "Bearer token")
	requests := []*http.Request{get("/shop/items/7"), get("/shop/files/a"), httptest.NewRequest(http.MethodPost, "/shop/login", nil), account}
	for _, resource := range exact() {
		requests = append(requests, call(resource))
	}
	for _, r := range requests {
		turns := []int{first.admitted(t, r, 3), second.admitted(t, r, 3), first.admitted(t, r, 2), second.admitted(t, r, limit), first.admitted(t, r, 1)}
		assert.Equal(t, []int{3, 3, 2, 2, 0}, turns, r.URL)
	}
	for _, resource := range leased() {
		total := first.admitted(t, call(resource), 3) + second.admitted(t, call(resource), 3)
		// Either may hold a lease of the last tokens for a while.
		eventually(t, func(c *assert.CollectT) {
			total += first.admitted(c, call(resource), limit) + second.admitted(c, call(resource), limit)
			assert.GreaterOrEqual(c, total, limit, resource)
		})
		assert.Equal(t, limit, total, resource)
	}
	for _, resource := range split() {
		turns := []int{first.admitted(t, call(resource), limit), second.admitted(t, call(resource), limit)}
		assert.Equal(t, []int{limit / 2, limit / 2}, turns, resource)
	}
}

func shareRulesAndReports(t *testing.T, released, today peer) {
	text, err := os.ReadFile(stored + "varied.yaml")
	require.NoError(t, err)
	for i, editor := range []peer{released, today} {
		shut := fmt.Sprint("shut", i)
		rules := strings.Replace(string(text), "flow:\n", "flow:\n  - {resource: "+shut+", limit: 0, per: 1s}\n", 1)
		status, body := editor.send(httptest.NewRequest(http.MethodPut, "/rules", strings.NewReader(rules)))
		require.Equal(t, http.StatusOK, status, "%s", body)
		eventually(t, func(c *assert.CollectT) {
			assert.Zero(c, released.admitted(c, call(shut), 1)+today.admitted(c, call(shut), 1))
		})
	}

	require.Equal(t, limit, released.admitted(t, call("exact-log"), 4)+today.admitted(t, call("exact-log"), 7)+released.admitted(t, call("exact-log"), 2))
	eventually(t, func(c *assert.CollectT) {
		for _, viewer := range []peer{released, today} {
			page := viewer.overview(c, "exact-log")
			assert.Equal(c, []string{"2", "2"}, []string{page.followed("released"), page.followed("today")})
			assert.Equal(c, []row{{Name: "exact-log", Passed: limit, Refused: 3, InFlight: limit}}, page.Resources.Rows)
		}
	})
}
