package weirhttp

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"

	"github.com/weir-go/weir"
)

func FuzzRetryAfter(f *testing.F) {
	const date = "Sun, 06 Nov 1994 08:49:37 GMT"
	for _, text := range []string{"120", "0.5", "-1", "NaN", "1e400", strings.Repeat("9", 400), date, "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(text, date)
	}
	f.Fuzz(func(t *testing.T, text, date string) {
		wait := retryAfter(http.Header{"Retry-After": {text}, "Date": {date}})
		require.GreaterOrEqual(t, wait, time.Duration(0))
		if text == "" || strings.Trim(text, "0123456789") != "" {
			return
		}
		seconds, _ := strconv.ParseUint(text, 10, 16) // which saturates
		require.Equal(t, min(time.Duration(seconds)*time.Second, time.Hour), min(wait, time.Hour))
	})
}

// FuzzQuotaHeaders merges a rule's policy into what an upstream has sent.
func FuzzQuotaHeaders(f *testing.F) {
	f.Add(`"daily";q=5;w=60, "other";q=1`, "daily")
	f.Add(`"a,\"b";q=1, "open`, `a,"b\`)
	f.Fuzz(func(t *testing.T, upstream, rule string) {
		if !httpguts.ValidHeaderFieldValue(upstream) {
			return
		}
		quota := weir.Quota{Rule: rule}
		quota.Limit, quota.Per = 7, time.Minute
		alone, h := http.Header{}, http.Header{policyHeader: {upstream}}
		SetQuotaHeaders(alone, quota)
		SetQuotaHeaders(h, quota)
		once := h.Get(policyHeader)
		require.True(t, httpguts.ValidHeaderFieldValue(once), once)
		require.True(t, strings.HasSuffix(once, alone.Get(policyHeader)), once)
		SetQuotaHeaders(h, quota)
		require.LessOrEqual(t, len(h.Get(policyHeader)), len(once), "the policy replaces itself")
	})
}

func FuzzPropagatedDeadline(f *testing.F) {
	for _, text := range []string{"250", "0", "-1", "4294967295", "4294967296"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, began := httptest.NewRequest(http.MethodGet, "/", nil), time.Now()
		r.Header[TimeoutHeader] = []string{text}
		ctx, cancel := propagatedDeadline(r)
		defer cancel()
		deadline, ok := ctx.Deadline()
		require.False(t, ok && deadline.Before(began))
	})
}
