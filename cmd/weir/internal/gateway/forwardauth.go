package gateway

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/rule"
)

const (
	xForwardedMethod = "X-Forwarded-Method"
	xForwardedURI    = "X-Forwarded-Uri"
)

// ForwardAuth returns a handler that decides the requests which another proxy describes
// to it, as a gateway would, and forwards none. It needs the config's Guard and
// TrustedProxies. For nginx it answers every refusal with 403.
func ForwardAuth(cfg Config, nginx bool) http.Handler {
	decide := cfg.whenReady(guarded(cfg, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) }))
	proxies := clientaddr.Proxies{Ranges: cfg.TrustedProxies}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method, uri := r.Header[xForwardedMethod], r.Header[xForwardedURI]
		switch {
		case !proxies.Trusts(r.RemoteAddr):
			cfg.Guard.Warn(weir.Warning{
				Code: "untrusted-proxy", Problem: "a peer that is not a trusted proxy asked about a request, and was refused",
				Fix: "if that peer is your own proxy, name it in --trusted-proxies",
			})
			http.Error(w, "Forbidden: not a trusted proxy", http.StatusForbidden)
			return
		case nginx && r.URL.Path == refusalPath:
			replayRefusal(w, r)
			return
		case len(method) != 1 || len(uri) != 1:
			cfg.Guard.Warn(missingHeader("a proxy asked without one X-Forwarded-Method and one X-Forwarded-Uri, and got 500"))
			http.Error(w, "Internal Server Error: want X-Forwarded-Method and X-Forwarded-Uri", http.StatusInternalServerError)
			return
		case r.Header[clientaddr.XForwardedFor] == nil:
			cfg.Guard.Warn(missingHeader("a proxy asked without X-Forwarded-For, so all its clients share its ip"))
		}
		if nginx {
			held := &nginxWriter{ResponseWriter: w}
			defer held.send()
			w = held
		}
		asked, problem := describedBy(r, method[0], uri[0])
		if problem != "" {
			cfg.fail(w, r, http.StatusBadRequest, problem)
			return
		}
		decide.ServeHTTP(w, asked)
	})
}

func missingHeader(problem string) weir.Warning {
	return weir.Warning{Code: "missing-forwarded-header", Problem: problem, Fix: "have the proxy set those headers, as the manual's config for it does"}
}

// describedBy returns the client's request, or why it cannot be judged.
func describedBy(r *http.Request, method, uri string) (asked *http.Request, problem string) {
	target, err := url.ParseRequestURI(uri)
	switch {
	case !httpguts.ValidHeaderFieldName(method): // both are tokens
		return nil, "the method is invalid"
	case err != nil || strings.Contains(uri, "#"): // which ends the path for some servers
		return nil, "the target is not a path"
	}
	asked = r.WithContext(r.Context())
	asked.Method, asked.URL, asked.RequestURI = method, target, uri
	asked.Body, asked.ContentLength = http.NoBody, 0
	// A proxy that is behind another may list the hosts, the client's first.
	host, _, _ := strings.Cut(r.Header.Get(xForwardedHost), ",")
	asked.Host = cmp.Or(strings.TrimSpace(host), r.Host)
	return asked, unfit(asked)
}

// WithoutCallEnds is a validator for a guard under [ForwardAuth]. It lists what can be
// decided as a request begins, so that a new kind of rule is refused until it is listed.
func WithoutCallEnds(source string, r rule.Rule) rule.Faults {
	scope := r.Common()
	// Most of a fleet's rules are for other services.
	if scope.Disabled || source == fleetrules.Source && pattern.ParseTemplate(scope.Resource) == nil {
		return nil
	}
	field, what := "resource", "has a rule of the kind "+string(r.Kind())
	var spec *flow.Spec
	switch limit := r.(type) {
	case *flow.Rule:
		spec = &limit.Spec
	case *hotspot.Rule:
		spec = &limit.Spec
	}
	switch {
	case spec != nil && spec.Algorithm == flow.Concurrency:
		field, what = "algorithm", "is concurrency"
	case spec != nil && spec.CountStatuses != nil:
		field, what = "count_statuses", "is set"
	case spec != nil || r.Kind() == rule.KindAccess:
		return nil
	}
	return rule.Faults{{
		Kind: r.Kind(), Rule: r.ID(), Field: field,
		Problem: what + ", which needs to see a call end, and forward-auth never does: use weir gateway for it",
	}}
}
