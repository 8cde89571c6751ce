package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const adminToken = "the-admin-token-of-the-tests"

// serving is a command that listens, inside the test's process, until the test ends.
type serving struct{ url, admin, log, banner string }

func startCommand(t *testing.T, args ...string) serving {
	t.Helper()
	t.Setenv("WEIR_REDIS_URL", "")
	s := serving{log: fileWith(t, "")}
	log, err := os.Create(s.log)
	require.NoError(t, err)
	from, to := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer to.Close()
		status <- run(t.Context(), console{nil, to, log}, append(args, "--listen", "127.0.0.1:0"))
	}()
	t.Cleanup(func() {
		assert.Equal(t, exitOK, <-status)
		log.Close()
	})
	announced := make([]byte, 4096) // in one write
	n, _ := from.Read(announced)
	s.banner = string(announced[:n])
	_, err = fmt.Sscanf(s.banner, "Listening: %s", &s.url)
	require.NoError(t, err, s.logged())
	if _, rest, found := strings.Cut(s.banner, "Admin: "); found {
		s.admin = strings.Fields(rest)[0]
	}
	return s
}

func startServer(t *testing.T, args ...string) serving {
	t.Helper()
	return startCommand(t, append([]string{"server", "--token", adminToken}, args...)...)
}

// send returns a status of 0 when there is no response.
func (s serving) send(method, path, body string) (status int, reply string) {
	r, _ := http.NewRequest(method, s.url+path, strings.NewReader(body)) // the URL is valid
	r.Header.Set("Authorization", "Bearer "+adminToken)
	r.Header.Set("If-Match", "*")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a short body fails the caller's check
	return response.StatusCode, string(text)
}

func (s serving) status(path string) int {
	status, _ := s.send(http.MethodGet, path, "")
	return status
}

func (s serving) await(t *testing.T, path string, status int) {
	t.Helper()
	require.Eventually(t, func() bool { return s.status(path) == status }, time.Minute, 10*time.Millisecond)
}

func (s serving) logged() string {
	text, _ := os.ReadFile(s.log) // an empty log fails the caller's check
	return string(text)
}

func (s serving) awaitLog(t *testing.T, pattern string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Regexp(c, pattern, s.logged()) }, time.Minute, 10*time.Millisecond)
}
