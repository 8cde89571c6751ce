package demo_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cmd/weir/internal/demo"
)

func TestStoryRunsIntoEveryKindOfRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler, err := demo.Start(t.Context())
		require.NoError(t, err)
		time.Sleep(105 * time.Second)

		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/overview", nil))
		var overview struct{ Points []map[string]float64 }
		require.NoError(t, json.Unmarshal(w.Body.Bytes(), &overview))
		peaks := map[string]float64{}
		for _, point := range overview.Points {
			for series, value := range point {
				peaks[series] = max(peaks[series], value)
			}
		}
		for _, series := range []string{"passed", "flow", "hotspot", "breaker", "overload", "access", "failed", "shadowed"} {
			assert.Greater(t, peaks[series], 5.0, series)
		}
	})
}
