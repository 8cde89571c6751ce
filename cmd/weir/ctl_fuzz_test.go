package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	act "github.com/weir-go/weir/internal/action"
)

// mockControl refuses every request, and passes on its body if the channel has room.
func mockControl(f *testing.F) (url string, bodies chan []byte) {
	bodies = make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case bodies <- body:
		default:
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	f.Cleanup(server.Close)
	return server.URL, bodies
}

func FuzzCtlLine(f *testing.F) {
	for _, line := range []string{
		"limit r 5 ip=::1 --for 7d", "breaker /pay open --note x", "usage r --key 00", "undo -- --json", "rules list a b", "history --last 9", "top --once",
	} {
		f.Add(line)
	}
	url, _ := mockControl(f)
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		// These would name another server or a file, or run until interrupted.
		if strings.Contains(line, "server") || slices.Contains(args, "put") || slices.Contains(args, "diff") ||
			slices.Contains(args, "top") && line != "top --once" {
			return
		}
		status, out, errOut := operator{t, url, "secret-token"}.run(args...)
		if status == exitOK {
			require.Contains(t, out, "Usage: weir ctl", "only help succeeds without a server")
		} else {
			require.NotEmpty(t, errOut)
		}
		if !strings.Contains(line, "secret-token") {
			require.NotContains(t, errOut, "secret-token")
		}
	})
}

// FuzzCtlKey holds that an action names the key that was typed, or is not sent.
func FuzzCtlKey(f *testing.F) {
	f.Add("quota", "header:X-Api-Key=a=b c")
	f.Add("quota", "user=caf\xe9")
	url, bodies := mockControl(f)
	f.Fuzz(func(t *testing.T, rule, pair string) {
		operator{t, url, "token"}.run("block", "--", rule, pair)
		if len(bodies) == 0 {
			return
		}
		var sent act.Order
		require.NoError(t, json.Unmarshal(<-bodies, &sent))
		name, value, _ := strings.Cut(pair, "=")
		require.Equal(t, act.Subject{Rule: rule, Params: map[string]string{name: value}}, sent.Subject)
	})
}
