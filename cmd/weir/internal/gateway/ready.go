package gateway

import "net/http"

// whenReady answers 503 until Ready is closed. A nil channel holds nothing back.
func (c *Config) whenReady(next http.Handler) http.Handler {
	if c.Ready == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-c.Ready:
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("Retry-After", "1")
			c.fail(w, r, http.StatusServiceUnavailable, "the gateway has no rules yet")
		}
	})
}
