package control_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/fleetrules"
)

// FuzzAPI sends one request to a server that has rules and an instance.
func FuzzAPI(f *testing.F) {
	tokens := []string{admin, instance, viewer, ""}
	seeds := [][3]string{
		{"POST", "/v1/ops", `[{"verb":"take","key":"k","cost":1,"patience":5,"limit":{"algorithm":"token-bucket","limit":5,"per":1000000,"capacity":5,"warm_up":9000}}]`},
		{"POST", "/v1/ops", `[{"verb":"lease","key":"k","cost":1,"most":9,"limit":{"algorithm":"fixed-window","limit":5,"per":1000000,"capacity":5}},` +
			`{"verb":"refund","key":"k","ticket":{"mark":1,"span":2},"limit":{"algorithm":"sliding-log","limit":5,"per":1000000,"capacity":5}}]`},
		{"POST", "/v1/ops", `[{"verb":"charge","key":"k","ttl":9000000,"ticket":{"holder":"h"},"limit":{"algorithm":"concurrency","limit":1,"capacity":1}},` +
			`{"verb":"peek","key":"k","limit":{"algorithm":"sliding-window","limit":5,"per":1000000,"capacity":5}}]`},
		{"POST", "/v1/heartbeat", `{"id":"b","weight":2,"ttl":9000000000,"report":"H4sI"}`},
		{"POST", "/v1/leave", `{"id":"a"}`},
		{"GET", "/v1/rules?number=1", ""},
		{"PUT", "/v1/rules", `{"base":{"number":1,"id":"x"},"data":"e30="}`},
		{"PUT", "/rules?note=n", "flow:\n- {resource: a, limit: 1, per: 1s}\n"},
		{"GET", "/api/overview?resource=a&span=1m&search=a&sort=p99&offset=1&limit=2", ""},
		{"GET", "/api/rules?search=k&offset=0&limit=2", ""},
		{"GET", "/api/rule?name=keys", ""},
		{"POST", "/api/rule", `{"kind":"hotspot","fields":{"resource":"a*","param":"query:q","limit":1,"per":"1s","overrides":{"v":2}}}`},
		{"PUT", "/api/rule?name=keys", `{"kind":"access","tag":"TAG","fields":{"resource":"a","param":"header:Key","deny":["MASK"]}}`},
		{"DELETE", "/api/rule?name=keys&tag=TAG", ""},
		{"GET", "/api/rollback?number=1", ""},
		{"POST", "/api/rollback", `{"base":{"number":1,"id":"x"},"number":1}`},
		{"GET", "/assets/../metrics", ""},
	}
	for _, seed := range seeds {
		f.Add(uint8(0), seed[0], seed[1], seed[2])
		f.Add(uint8(1), seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, who uint8, method, path, body string) {
		synctest.Test(t, func(t *testing.T) {
			store := memstore.New()
			s, token := newServer(t, store), tokens[int(who)%len(tokens)]
			require.Equal(t, http.StatusOK, s.send(admin, "PUT /rules", someRules).Code)
			require.Equal(t, http.StatusOK, s.send(instance, "POST /v1/heartbeat", `{"id":"a","weight":1,"ttl":9000000000}`).Code)
			var form struct {
				Tag    string
				Fields struct{ Allow [1]string }
			}
			require.NoError(t, json.Unmarshal(s.send(admin, "GET /api/rule?name=keys", "").Body.Bytes(), &form))
			fill := strings.NewReplacer("TAG", form.Tag, "MASK", form.Fields.Allow[0]).Replace

			r, err := http.NewRequestWithContext(t.Context(), method, "http://weir.example/"+strings.TrimPrefix(fill(path), "/"), strings.NewReader(fill(body)))
			if err != nil {
				return // no client can send it
			}
			r.Header.Set("Authorization", "Bearer "+token)
			r.Header.Set("If-Match", "*")
			w := httptest.NewRecorder()
			s.ServeHTTP(w, r)
			require.Less(t, w.Code, http.StatusInternalServerError, w.Body.String())

			time.Sleep(2 * time.Second)
			current, err := fleetrules.Read(t.Context(), store, fleetrules.Current)
			require.NoError(t, err, "the rules stay readable")
			require.True(t, token == admin || current.Version.Number == 1, "only the admin changes rules")
			for _, view := range []string{"GET /api/overview", "GET /api/rules"} {
				shown := s.send(viewer, view, "")
				require.Equal(t, http.StatusOK, shown.Code)
				require.NotContains(t, shown.Body.String(), "HUSH-HUSH")
			}
		})
	})
}
