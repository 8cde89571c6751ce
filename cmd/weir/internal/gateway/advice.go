package gateway

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/rule"
)

// Advice is a valid rule that will not do what it says at a gateway.
type Advice struct {
	Rule, Problem string
}

// Advise lists such rules.
func (c *Config) Advise(rules weir.Rules) []Advice {
	var advice []Advice
	httpParam := regexp.MustCompile(`^(ip|host|(?i:header|query|cookie|path):\S+|)$`)
	routeStart := regexp.MustCompile(`^([/*]|[A-Z-]+(\*| [/*]))`)
	notInPath := regexp.MustCompile(`%[[:xdigit:]]{2}|\?|//|/\.\.?(/|$)|/:\w`)
	wildcard := regexp.MustCompile(wildcards)
	check := func(id string, s rule.Scope, params ...string) {
		add := func(wanted bool, problem string) {
			if wanted && !s.Disabled {
				advice = append(advice, Advice{id, problem})
			}
		}
		_, path, _ := strings.Cut(wildcard.ReplaceAllString(s.Resource, ""), "/")
		add(!routeStart.MatchString(s.Resource), `no request matches it: want a route such as "/api/*" or "POST /login"`)
		add(notInPath.MatchString(s.Resource), "it will not match what it seems to: want a clean path with no query or percent-escapes, and {id} for :id")
		add(c.IgnoreCase && path != strings.ToLower(path), "no request matches it under --ignore-case: want its path in lower case")
		add(slices.ContainsFunc(params, func(param string) bool { return !httpParam.MatchString(param) }),
			"no request has its param: want ip, host, header:NAME, query:NAME, cookie:NAME or path:NAME")
	}
	for r := range rules.All() {
		if r.Kind() != rule.KindBreaker || r.Common().Resource != Upstream {
			check(r.ID(), *r.Common(), r.Params()...)
		}
	}
	return advice
}
