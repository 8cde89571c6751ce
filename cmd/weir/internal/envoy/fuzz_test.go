package envoy

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzJSON takes a request through the decision, and on to the statistics that it names.
func FuzzJSON(f *testing.F) {
	for _, descriptor := range []string{
		`{"entries": [{"key": "ten", "value": "a"}, {"key": "b"}]}`,
		`{"entries": [{"key": "remote_address", "value": "\u0000é\""}]}`,
		`{"entries": [{"key": "bucket"}], "hitsAddend": "18446744073709551615"}`,
		`{"entries": [{"key": "sliding"}], "hitsAddend": "18446744073709551615", "isNegativeHits": true}`,
		`{"entries": [{"key": "ten"}], "limit": {"requestsPerUnit": 4294967295, "unit": "YEAR", "unitMultiplier": 4294967295}}`,
		`{"entries": [{"key": "bucket"}], "limit": {"requestsPerUnit": 0, "unit": 99}}`,
		`{}`,
	} {
		f.Add(`{"domain": "d", "hitsAddend": 3, "descriptors": [` + descriptor + `]}`)
	}
	service := start(f, Settings{})
	server := NewServer(service.Service)
	f.Cleanup(server.grpc.Stop)
	handler := server.HTTP()
	f.Fuzz(func(t *testing.T, body string) {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/json", strings.NewReader(body)))
		if w.Code == http.StatusBadRequest {
			return
		}
		var request, reply struct{ Descriptors, Statuses []json.RawMessage }
		require.Contains(t, []int{http.StatusOK, http.StatusTooManyRequests}, w.Code)
		require.NoError(t, json.Unmarshal(w.Body.Bytes(), &reply))
		if json.Unmarshal([]byte(body), &request) == nil {
			require.Len(t, reply.Statuses, len(request.Descriptors))
		}
		require.Zero(t, service.node.Load().Status().Outages, "no request can start an outage")
	})
}
