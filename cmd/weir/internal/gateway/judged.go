package gateway

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
)

// judged is the parts of a request that the rules read. The upstream must not find
// in them what the rules did not. It is immutable.
type judged struct {
	headers map[string][]string // their spellings, by cgiName
	queries map[string]bool
}

// newJudged takes the parts that params name, and the headers that say who the client is.
func newJudged(params []string) *judged {
	j := &judged{headers: map[string][]string{}, queries: map[string]bool{}}
	headers := []string{clientaddr.XForwardedFor, clientaddr.XRealIP, xForwardedHost, xForwardedProto}
	for _, param := range params {
		part, name, _ := strings.Cut(param, ":")
		switch strings.ToLower(part) {
		case "header":
			headers = append(headers, http.CanonicalHeaderKey(name))
		case "query":
			j.queries[name] = true
		}
	}
	slices.Sort(headers)
	for _, name := range slices.Compact(headers) {
		j.headers[cgiName(name)] = append(j.headers[cgiName(name)], name)
	}
	return j
}

// paramsOf leaves out the rules that must not change what a request does.
func paramsOf(rules weir.Rules) (params []string) {
	for r := range rules.All() {
		if scope := r.Common(); !scope.Shadow && !scope.Disabled {
			params = append(params, field.ParamsOf(r)...)
		}
	}
	return params
}

// dropLookalikes removes each header that no rule saw, and that the upstream may take
// for one that the rules did see: X_Api_Key for X-Api-Key.
func (j *judged) dropLookalikes(h http.Header) {
	for name := range h {
		if spellings, ok := j.headers[cgiName(name)]; ok && !slices.Contains(spellings, name) {
			delete(h, name)
		}
	}
}

// cgiName gives one name to the headers that CGI, WSGI, Rack or PHP read alike, as
// they turn punctuation into "_". It is the canonical name of any usual header.
func cgiName(name string) string {
	return http.CanonicalHeaderKey(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '-'
	}, name))
}

// query returns a raw query without the pairs that hide a param from the rules. Go
// skips a pair that has a ";" or a bad escape, and other servers read it.
func (j *judged) query(raw string) string {
	if len(j.queries) == 0 || !strings.ContainsAny(raw, ";%") {
		return raw
	}
	return strings.Join(slices.DeleteFunc(strings.Split(raw, "&"), j.hidesParam), "&")
}

func (j *judged) hidesParam(pair string) bool {
	if _, err := url.QueryUnescape(pair); err == nil && !strings.Contains(pair, ";") {
		return false
	}
	for piece := range strings.SplitSeq(pair, ";") {
		escaped, _, _ := strings.Cut(piece, "=")
		if name, _ := url.QueryUnescape(escaped); j.queries[name] {
			return true
		}
	}
	return false
}
