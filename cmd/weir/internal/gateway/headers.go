package gateway

import (
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"unicode"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
)

const (
	xForwardedHost  = "X-Forwarded-Host"
	xForwardedProto = "X-Forwarded-Proto"
)

// setForwarded passes on what earlier proxies said of the client only if they are
// trusted. ReverseProxy has already dropped Forwarded and X-Forwarded-*.
func setForwarded(r *httputil.ProxyRequest, proxies clientaddr.Proxies) {
	if !proxies.Trusts(r.In.RemoteAddr) {
		delete(r.Out.Header, clientaddr.XRealIP)
		r.SetXForwarded()
		return
	}
	r.Out.Header[clientaddr.XForwardedFor] = r.In.Header[clientaddr.XForwardedFor]
	r.SetXForwarded()
	for _, name := range []string{xForwardedHost, xForwardedProto, clientaddr.Forwarded} {
		if values := r.In.Header[name]; values != nil {
			r.Out.Header[name] = values
		}
	}
}

// headerNames lists the spellings of the headers that the gateway has judged, by
// their [cgiName]. It is immutable.
type headerNames map[string][]string

// judgedHeaders returns the headers that params name, and those that say who the
// client is.
func judgedHeaders(params []string) *headerNames {
	names := []string{clientaddr.XForwardedFor, clientaddr.XRealIP, xForwardedHost, xForwardedProto}
	for _, param := range params {
		if from, name, _ := strings.Cut(param, ":"); strings.EqualFold(from, "header") {
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	slices.Sort(names)
	judged := headerNames{}
	for _, name := range slices.Compact(names) {
		judged[cgiName(name)] = append(judged[cgiName(name)], name)
	}
	return &judged
}

func paramsOf(rules weir.Rules) (params []string) {
	for _, r := range rules.Access {
		if !r.Shadow && !r.Disabled {
			params = append(params, r.Param)
		}
	}
	for _, r := range rules.Hotspot {
		if !r.Shadow && !r.Disabled {
			params = append(params, r.Param, r.LimitBy)
		}
	}
	return params
}

// dropLookalikes removes each header that no rule saw, and that the upstream may take
// for one that the rules did see: X_Api_Key for X-Api-Key.
func (n headerNames) dropLookalikes(h http.Header) {
	for name := range h {
		if spellings, ok := n[cgiName(name)]; ok && !slices.Contains(spellings, name) {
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
