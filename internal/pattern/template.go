package pattern

import (
	"iter"
	"slices"
	"strings"
)

// A pattern with a wildcard of ServeMux, such as "/users/{id}", matches only a
// name that spells it so. A gateway's request can match several, and other
// patterns too, so its name may list them: "/users/me [/users/{id}] [/{kind}/me]".

// WithTemplates returns a name that these patterns match too.
func WithTemplates(name string, templates []string) string {
	for _, template := range templates {
		name += " [" + template + "]"
	}
	return name
}

// Templates yields a name without the templates that it lists, and then each of them.
func Templates(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if own, also := cutTemplates(name); yield(own) {
			slices.Values(Name{also: also}.templates())(yield)
		}
	}
}

func cutTemplates(name string) (own, also string) {
	if rest, ok := strings.CutSuffix(name, "]"); ok {
		if own, also, ok := strings.Cut(rest, " ["); ok && isTemplate(also) {
			return own, also
		}
	}
	return name, ""
}

func (n Name) templates() []string {
	if n.also == "" {
		return nil
	}
	return slices.DeleteFunc(strings.Split(n.also, "] ["), func(t string) bool { return !isTemplate(t) })
}

func isTemplate(s string) bool { return strings.Contains(s, "/") && strings.Contains(s, "{") }
