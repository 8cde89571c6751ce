// Package lint finds the mistakes that a valid rule shows by itself.
package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/iprange"
	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
)

// The codes of its warnings.
const (
	NeverMatches = "never-matches"
	MissingParam = "missing-param"
	ClientLimit  = "client-limit"
)

// Patterns reports a resource, an exception or a condition that cannot do what it seems to.
func Patterns(r rule.Rule) (w observe.Warning, found bool) {
	scope := r.Common()
	if scope.Disabled {
		return w, false
	}
	w = observe.Warning{Code: NeverMatches, Rule: r.ID()}
	for _, text := range slices.Concat([]string{scope.Resource}, scope.Except) {
		if w.Fix = pattern.Flaw(text); w.Fix != "" {
			w.Problem = fmt.Sprintf("the pattern %q matches no ordinary request", text)
			return w, true
		}
	}
	if slices.Contains(scope.Except, "*") || slices.Contains(scope.Except, scope.Resource) {
		w.Problem, w.Fix = fmt.Sprintf("an exception leaves nothing of %q", scope.Resource), "narrow the exception, or disable the rule"
		return w, true
	}
	w.Problem, w.Fix = conditionFlaw(scope)
	return w, w.Problem != ""
}

// conditionFlaw finds a condition that no call can meet.
func conditionFlaw(scope *rule.Scope) (problem, fix string) {
	for _, c := range scope.Conditions() {
		for _, value := range c.List {
			switch {
			case c.Param == field.MethodParam && strings.ContainsAny(value, ", |"):
				return fmt.Sprintf("no request has the method %.40q", value), "list each method on its own, as [PUT, POST]"
			case field.IsHost(c.Param) && !isBareHost(value):
				return fmt.Sprintf("its %s on %q has a value that is no request's host", c.Field, c.Param),
					"list each name on its own, as [api.example.com], with no scheme, port, path or final dot"
			}
		}
		if c.Field != field.Unless {
			continue
		}
		wanted := scope.When[c.Param]
		if wanted == nil {
			wanted = []string{"", "*"}
		}
		exempt, all := slices.Sorted(slices.Values(c.List)), slices.Contains(c.List, "*")
		remains := func(v string) bool {
			_, found := slices.BinarySearch(exempt, v)
			return !found && (!all || v == "")
		}
		if !slices.ContainsFunc(wanted, remains) {
			return fmt.Sprintf("its unless on %q leaves no call for the rule", c.Param), "narrow the unless, or disable the rule"
		}
	}
	return "", ""
}

// isBareHost reports whether a value is spelled as adapters give a host. An IPv6 address has
// several colons, where a port or a scheme brings one.
func isBareHost(value string) bool {
	return iprange.Resembles(value) || strings.Count(value, ":") != 1 && !strings.ContainsAny(value, "/[, |") && !strings.HasSuffix(value, ".")
}

// Params reports a param that looks like a slip. A program may yet supply it, so a
// guard goes by the calls that it sees instead.
func Params(r rule.Rule) (w observe.Warning, found bool) {
	scope := r.Common()
	if scope.Disabled {
		return w, false
	}
	for _, name := range field.ParamsOf(r) {
		if fix := mend(scope.Resource, name); fix != "" {
			problem := fmt.Sprintf("no request to %q has the param %q, unless the program supplies it", scope.Resource, name)
			return observe.Warning{Code: MissingParam, Rule: r.ID(), Problem: problem, Fix: fix}, true
		}
	}
	return w, false
}

// Limits reports a limit that comes from a part of the request, which its client writes.
func Limits(r rule.Rule) (w observe.Warning, found bool) {
	var param string
	switch r := r.(type) {
	case *flow.Rule:
		param = r.LimitFrom
	case *hotspot.Rule:
		param = r.LimitFrom
	}
	return observe.Warning{
		Code: ClientLimit, Rule: r.ID(), Problem: fmt.Sprintf("a client that sends %q picks its own limit", param),
		Fix: "have a proxy in front set it on every request, or pass the limit from your own data with WithParam or ContextWithParams",
	}, field.IsPartOfRequest(param) && !r.Common().Disabled
}

func mend(resource, param string) string {
	lower := strings.ToLower(param)
	part, name, hasPart := strings.Cut(param, ":")
	write := func(right string) string { return fmt.Sprintf("write %q", right) }
	switch {
	case pattern.ParseTemplate(resource) == nil:
	case field.IsPathParam(param):
		if !pattern.IsWild(resource) && !strings.Contains(resource, "{"+name+":") && pattern.Wildcard(resource, param) == "" {
			return fmt.Sprintf("put {%s} in the rule's path", name)
		}
	case field.IsPartOfRequest(param) || param == "ip":
	case lower == "ip" || lower == field.HostParam || lower == field.MethodParam:
		return write(lower)
	case slices.Contains([]string{"clientip", "remoteip", "remoteaddr", "sourceip", "ipaddress"}, strings.NewReplacer("_", "", "-", "").Replace(lower)):
		return write("ip")
	case hasPart && field.IsPartOfRequest(strings.TrimSuffix(part, "s")+":"+name):
		return write(strings.TrimSuffix(part, "s") + ":" + name)
	case strings.HasPrefix(lower, "x-") || lower == "authorization":
		return write("header:" + param)
	}
	return ""
}
