package gateway

import (
	"fmt"
	"regexp"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/lint"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/rule"
)

// Advise lists the valid rules that only a program could make work, as a gateway has
// no other resources than requests, no router and no params of its own.
func Advise(rules weir.Rules) (advice []weir.Warning) {
	routersWildcard := regexp.MustCompile(`\{\w+:`)
	for r := range rules.All() {
		scope := r.Common()
		if scope.Disabled || r.Kind() == rule.KindBreaker && scope.Resource == Upstream {
			continue
		}
		warn := func(code, problem, fix string) {
			advice = append(advice, weir.Warning{Code: code, Rule: r.ID(), Problem: problem, Fix: fix})
		}
		if pattern.ParseTemplate(scope.Resource) == nil || routersWildcard.MatchString(scope.Resource) {
			warn(lint.NeverMatches, fmt.Sprintf("no request at a gateway matches %q", scope.Resource),
				`write a path such as "/api/*", "POST /login" or "/users/{id}"`)
		}
		if r.Kind() == rule.KindRetry {
			warn("retry-unused", "a gateway never sends a request twice", "give the rule to the clients, or to the service for its own calls")
		}
		for _, name := range field.ParamsOf(r) {
			switch {
			case name != clientaddr.Param && !field.IsPartOfRequest(name):
				warn(lint.MissingParam, fmt.Sprintf("no request at a gateway has the param %q", name), "write one of "+field.RequestParams)
			case field.IsPathParam(name) && pattern.Wildcard(scope.Resource, name) == "":
				warn(lint.MissingParam, fmt.Sprintf("%q has no wildcard for the param %q", scope.Resource, name), "put that name in braces in the rule's path")
			}
		}
	}
	return advice
}
