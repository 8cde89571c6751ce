package weirhttp_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

// BenchmarkMiddleware sends a request that meets three rules, among so many. One of the
// others may be an access rule on a path.
func BenchmarkMiddleware(b *testing.B) {
	const plenty = 1_000_000_000
	for _, count := range []int{10, 1000} {
		rules := []weir.Rule{weir.Hotspot("/api/*", "ip").TokenBucket(plenty, time.Second), weir.Breaker("*").ErrorRatio(0.5)}
		mux := http.NewServeMux()
		for i := 0; len(rules) < count; i++ {
			route := fmt.Sprintf([]string{"GET /api/r%d", "GET /api/r%d/{id}", "/api/r%d/*", "/v*/r%d", "*.r%d"}[i%5], i)
			rules = append(rules, weir.Flow(route).TokenBucket(plenty, time.Second))
			if i%5 < 2 {
				mux.HandleFunc(route, func(http.ResponseWriter, *http.Request) {})
			}
		}
		for _, c := range []struct {
			name, path string
			next       http.Handler
		}{{"literal", "/api/r0", mux}, {"template", "/api/r1/7", mux}, {"hidden", "/api/r1/7", opaque(mux)}} {
			for _, access := range []bool{false, true} {
				b.Run(fmt.Sprintf("rules=%d/%s/access=%t", count, c.name, access), func(b *testing.B) {
					rules := slices.Clone(rules)
					if access {
						rules[count-1] = weir.Access("/admin/*", "ip").Allow("10.0.0.0/8")
					}
					guard, err := weir.New(weir.WithRules(rules...), weir.WithLogger(slog.New(slog.DiscardHandler)))
					require.NoError(b, err)
					defer guard.Close()
					h, w, r := weirhttp.Middleware(guard)(c.next), discard{http.Header{}}, httptest.NewRequest(http.MethodGet, c.path, nil)
					for i := range 10 {
						r.Header.Set(fmt.Sprint("X-", i), "value")
					}
					b.ReportAllocs()
					for b.Loop() {
						r.Pattern = ""
						h.ServeHTTP(w, r)
					}
				})
			}
		}
	}
}
