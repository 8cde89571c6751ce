package control

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/internal/jsonhttp"
)

// AdminConfig is the settings of one process's admin address.
type AdminConfig struct {
	Guard *weir.Guard
	Title string
	// Tokens come from [Tokens.Complete].
	Tokens Tokens
	// OnLoopback lets a request from this machine read without a token.
	OnLoopback bool
	// Ready, unless it is nil, is closed once the process can serve.
	Ready <-chan struct{}
}

// NewAdmin returns the dashboard, /metrics and /healthz of one guard.
func NewAdmin(c AdminConfig) http.Handler {
	t := c.Tokens
	t.localViewers = c.OnLoopback
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if c.Ready != nil && !closed(c.Ready) {
			jsonhttp.Fail(w, http.StatusServiceUnavailable, "there are no rules yet")
			return
		}
		jsonhttp.Write(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	mux.Handle("GET /metrics", t.require(metrics(c.Guard), Viewer))
	mux.HandleFunc("/rules", func(w http.ResponseWriter, _ *http.Request) {
		jsonhttp.Fail(w, http.StatusNotFound, "this is not a weir server: change its rules in their file, or through the server")
	})
	page := dashboard.Handler(c.Guard, dashboard.WithTitle(c.Title), dashboard.WithAccess(t.Role), dashboard.WithAuthor(t.Name))
	for _, pattern := range pagePatterns() {
		mux.Handle(pattern, page)
	}
	return mux
}

func pagePatterns() []string { return []string{"GET /{$}", "GET /assets/", "/api/"} }

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// NamesThisMachine reports whether a request to loopback was meant for it. A site can
// point its own name at loopback, and a browser would take its page for ours.
func NamesThisMachine(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host) != nil
}
