package gateway

import "net/http"

// whenReady answers 503 until ready is closed. A nil channel holds nothing back.
func whenReady(ready <-chan struct{}, next http.Handler) http.Handler {
	if ready == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-ready:
			next.ServeHTTP(w, r)
		default:
			w.Header().Set("Retry-After", "1")
			http.Error(w, "Service Unavailable: the gateway has no rules yet", http.StatusServiceUnavailable)
		}
	})
}
