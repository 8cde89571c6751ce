package gateway

import (
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/weirhttp"
)

// name makes up a resource for which the guard finds the matched routes. The name
// depends on those routes alone, so a fleet agrees on it, and a resource keeps its
// state while other rules change.
func (t *routes) name(matched []int, method, path string) string {
	var templates, plain []int
	lead := "" // the method, if any route cares about it
	for _, i := range matched {
		if t.all[i].template != nil {
			templates = append(templates, i)
		} else {
			plain = append(plain, i)
		}
		if first := t.all[i].text[0]; first != '/' && first != '*' {
			lead = method + " "
		}
	}
	var name string
	covering := slices.IndexFunc(templates, func(i int) bool { return subset(plain, t.found(withLead(lead, t.all[i].text))) })
	switch {
	case slices.ContainsFunc(plain, func(i int) bool { return t.all[i].exact() }):
		name = t.firstFor(plain, lead+path, method+" "+path)
	case covering >= 0:
		name = withLead(lead, t.all[templates[covering]].text)
	default:
		merged := t.merge(plain, lead)
		name = t.firstFor(plain, merged, withLead(method+" ", merged), method+" "+path)
	}
	var missed []string
	found := t.found(name)
	for _, i := range templates {
		if !slices.Contains(found, i) {
			missed = append(missed, t.all[i].text)
		}
	}
	return pattern.WithTemplates(name, missed)
}

func withLead(lead, text string) string {
	if strings.HasPrefix(text, "/") {
		return lead + text
	}
	return text
}

func (t *routes) found(name string) []int { return t.byName.Match(nil, pattern.ParseName(name)) }

// firstFor returns the first name that has just these routes. The last is the
// request's own, which always has.
func (t *routes) firstFor(routes []int, names ...string) string {
	i := slices.IndexFunc(names[:len(names)-1], func(name string) bool { return slices.Equal(t.found(name), routes) })
	if i < 0 {
		i = len(names) - 1
	}
	return names[i]
}

// merge returns a text that all the patterns match: "/api/*.json" for "/api/*"
// and "*.json". For patterns that nest it is the narrowest.
func (t *routes) merge(globs []int, lead string) string {
	if len(globs) == 0 {
		return weirhttp.Unmatched
	}
	parts, suffix := []string{""}, ""
	for _, i := range globs {
		p := pattern.Compile(withLead(lead, t.all[i].text))
		// They match one request, so each prefix starts any longer one.
		parts[0] = max(parts[0], p[0])
		if last := p[len(p)-1]; len(last) > len(suffix) {
			suffix = last
		}
		parts = append(parts, p[1:len(p)-1]...)
	}
	return strings.Join(append(parts, suffix), "*")
}
