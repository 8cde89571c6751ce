package weirhttp

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/httplist"
)

// maxInteger is the largest that a structured field may hold.
const maxInteger = 999_999_999_999_999

// The headers, as net/http spells them.
const (
	policyHeader = "Ratelimit-Policy"
	stateHeader  = "Ratelimit"
)

// SetQuotaHeaders writes quotas as the RateLimit-Policy and RateLimit
// headers of the IETF draft "RateLimit header fields for HTTP":
//
//	RateLimit-Policy: "daily";q=1000;w=86400
//	RateLimit: "daily";r=998;t=87
//
// t is the time until there is more quota. A policy has its rule's name, so give
// rules that clients see a plain one with Named. Policies of other names that the
// headers already have are kept. The draft counts in whole seconds: t is rounded up,
// and q is scaled to a w that is rounded up. With no quotas it does nothing.
func SetQuotaHeaders(h http.Header, quotas ...weir.Quota) { formatQuotas(quotas).set(h) }

// quotaFields is the values of the two headers. A nil one has no quotas.
type quotaFields struct {
	policy, state string
	lines         [2]string // for the header to use, which spares an allocation
}

func formatQuotas(quotas []weir.Quota) *quotaFields {
	if len(quotas) == 0 {
		return nil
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
		policy, state = appendParam(policy, ";w=", window), appendParam(state, ";t=", seconds(q.Refill))
	}
	both := string(append(policy, state...))
	return &quotaFields{policy: both[:len(policy)], state: both[len(policy):]}
}

// set adds the policies to the headers, in place of any that have their names.
func (f *quotaFields) set(h http.Header) {
	if f == nil {
		return
	}
	f.lines[0] = mergePolicies(strings.Join(h[policyHeader], ", "), f.policy)
	f.lines[1] = mergePolicies(strings.Join(h[stateHeader], ", "), f.state)
	h[policyHeader], h[stateHeader] = f.lines[:1:1], f.lines[1:]
}

// withdraw removes the headers that hold only these policies, which spares newer ones a merge.
func (f *quotaFields) withdraw(h http.Header) {
	if f != nil && slices.Equal(h[policyHeader], []string{f.policy}) && slices.Equal(h[stateHeader], []string{f.state}) {
		delete(h, policyHeader)
		delete(h, stateHeader)
	}
}

// restore puts back the policies that the headers have lost. A ReverseProxy clears
// them after a 1xx, and a TimeoutHandler overwrites them.
func (f *quotaFields) restore(h http.Header) {
	for name, ours := range map[string]string{policyHeader: f.policy, stateHeader: f.state} {
		if now := strings.Join(h[name], ", "); now != ours {
			h.Set(name, mergePolicies(ours, now))
		}
	}
}

// mergePolicies joins two lists. Where both have a name, the later list wins.
func mergePolicies(earlier, later string) string {
	if earlier == "" || later == "" {
		return earlier + later
	}
	merged, replacing := later, slices.Collect(httplist.Backward(later, ','))
	for item := range httplist.Backward(earlier, ',') {
		if !slices.ContainsFunc(replacing, func(other string) bool { return policyName(other) == policyName(item) }) {
			merged = item + ", " + merged
		}
	}
	return merged
}

// policyName returns what stands before an item's parameters.
func policyName(item string) (name string) {
	for part := range httplist.Backward(item, ';') {
		name = part
	}
	return name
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
