package sentinel

import (
	"strings"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/iprange"
	"github.com/weir-go/weir/rule"
)

const chainNote = `A call-chain rule holds for the calls made directly under its entrance, with that call's context. ` +
	`To reach deeper ones too, as Sentinel does, pass weir.Param("parent", entrance) in weir.ContextWithParams.`

// The values of a gateway rule's matchStrategy.
const javaExact, javaPrefix, javaRegex, javaContains = 0, 1, 2, 3

func addWhen(scope *rule.Scope, param, value string) {
	if scope.When == nil {
		scope.When = rule.Conditions{}
	}
	scope.When[param] = []string{value}
}

// literal returns a field's text, which must mean only itself in a condition.
func (s *source) literal(key, text string) string {
	if strings.Contains(text, "*") || iprange.Resembles(text) {
		s.fail("its %s holds a * or a range, which is plain text to Sentinel and matches other values in Weir", key)
	}
	return text
}

// limitChain narrows a flow rule to the calls under one entrance.
func (s *source) limitChain(scope *rule.Scope) {
	entrance := s.trimmed("refResource", s.text("refResource"))
	s.discardIf(entrance == "", "it limits a call chain and has no refResource")
	s.note(chainNote)
	if strings.HasPrefix(entrance, "sentinel_") && strings.HasSuffix(entrance, "_context") {
		s.change(`its entrance %q is a context that Sentinel itself enters, and no resource: it holds only for calls that are given that name as "parent"`, entrance)
	}
	addWhen(scope, field.ParentParam, s.literal("refResource", entrance))
}

// limitMatching narrows a gateway rule to the values that its item's pattern matches.
func (s *source) limitMatching(scope *rule.Scope, param string, item *source) {
	pattern := item.text("pattern")
	if pattern == "" {
		return
	}
	switch item.choice("matchStrategy", javaExact, javaContains) {
	case javaExact:
		addWhen(scope, param, s.literal("pattern", pattern))
	case javaContains:
		addWhen(scope, param, "*"+s.literal("pattern", pattern)+"*")
	case javaRegex:
		glob, ok := patternFor(pattern, wholeName)
		if !ok {
			s.fail(tooRegular)
		}
		addWhen(scope, param, glob)
	case javaPrefix:
		s.note("A pattern that matches by prefix was left out. Sentinel ignores it too, and limits every value.")
	}
}
