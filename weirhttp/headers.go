package weirhttp

import (
	"net/http"
	"strconv"
	"time"

	"github.com/weir-go/weir"
)

// maxInteger is the largest that a structured field may hold.
const maxInteger = 999_999_999_999_999

// SetQuotaHeaders writes quotas as the RateLimit-Policy and RateLimit
// headers of the IETF draft "RateLimit header fields for HTTP":
//
//	RateLimit-Policy: "daily";q=1000;w=86400
//	RateLimit: "daily";r=998;t=41000
//
// A policy has its rule's name, so give rules that clients see a plain one with
// Named. The draft counts in whole seconds: t is rounded up, and q is scaled to
// a w that is rounded up. With no quotas it does nothing.
func SetQuotaHeaders(h http.Header, quotas ...weir.Quota) {
	if len(quotas) == 0 {
		return
	}
	var policyBuf, stateBuf [256]byte
	policy, state := policyBuf[:0], stateBuf[:0]
	for i, q := range quotas {
		if i > 0 {
			policy, state = append(policy, ", "...), append(state, ", "...)
		}
		policy, state = appendString(policy, q.Rule), appendString(state, q.Rule)
		state = appendParam(state, ";r=", int64(q.Remaining))
		if q.Per == 0 {
			policy = append(appendParam(policy, ";q=", int64(q.Limit)), `;qu="concurrent-requests"`...)
			continue
		}
		window := seconds(q.Per)
		scale := float64(time.Duration(window)*time.Second) / float64(q.Per)
		policy = appendParam(policy, ";q=", int64(min(float64(q.Limit)*scale, maxInteger)))
		policy, state = appendParam(policy, ";w=", window), appendParam(state, ";t=", seconds(q.Reset))
	}
	both := string(append(policy, state...))
	values := []string{both[:len(policy)], both[len(policy):]}
	h["Ratelimit-Policy"], h["Ratelimit"] = values[:1:1], values[1:]
}

func appendParam(b []byte, key string, n int64) []byte {
	return strconv.AppendInt(append(b, key...), min(n, maxInteger), 10)
}

// appendString writes a structured-field string, which holds printable ASCII only.
func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r < ' ' || r > '~':
			b = append(b, '?')
		default:
			b = append(b, byte(r))
		}
	}
	return append(b, '"')
}
