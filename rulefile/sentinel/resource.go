package sentinel

import (
	"regexp/syntax"
	"strings"

	"github.com/weir-go/weir/rule"
)

// regexMode says how much of a name a dialect's regular expressions must match.
type regexMode bool

const (
	wholeName regexMode = true
	anyPart   regexMode = false
)

const tooRegular = "its regular expression is more than text and .*, which is all that a Weir pattern can say"

func (s *source) scope(mode regexMode) rule.Scope {
	resource, isRegex := s.text("resource"), s.flag("regex", false)
	switch {
	case resource == "":
		s.fail("resource is missing")
	case len(resource) > rule.MaxNameLength:
		s.fail("its resource is longer than %d bytes", rule.MaxNameLength)
	case isRegex:
		var ok bool
		resource, ok = patternFor(resource, mode)
		if !ok {
			s.fail(tooRegular)
		}
	case strings.Contains(resource, "*"):
		s.fail("its resource holds a *, which is a plain character to Sentinel and a wildcard to Weir")
	}
	if method, _, isRoute := strings.Cut(resource, ":/"); isRoute && method == strings.ToUpper(method) {
		s.note(`Resource names are copied as they are. For Weir's HTTP middleware, rewrite one such as GET:/users/:id as "GET /users/{id}".`)
	}
	return rule.Scope{Resource: s.trimmed("resource", resource)}
}

// trimmed drops the spaces around a name, which a rules file does not allow.
func (s *source) trimmed(key, name string) string {
	if name != strings.TrimSpace(name) {
		s.change("the spaces around its %s were dropped", key)
	}
	return strings.TrimSpace(name)
}

func patternFor(expression string, mode regexMode) (string, bool) {
	re, err := syntax.Parse(expression, syntax.Perl|syntax.DotNL)
	if err != nil {
		return "", false
	}
	parts := []*syntax.Regexp{re}
	if re.Op == syntax.OpConcat {
		parts = re.Sub
	}
	var pattern, before, after string
	if mode == anyPart {
		before, after = "*", "*"
	}
	for i, part := range parts {
		switch text := string(part.Rune); {
		case part.Op == syntax.OpBeginText && i == 0:
			before = ""
		case part.Op == syntax.OpEndText && i == len(parts)-1:
			after = ""
		case part.Op == syntax.OpStar && part.Sub[0].Op == syntax.OpAnyChar:
			pattern += "*"
		case part.Op == syntax.OpLiteral && part.Flags&syntax.FoldCase == 0 && !strings.Contains(text, "*"):
			pattern += text
		default:
			return "", false
		}
	}
	return strings.ReplaceAll(before+pattern+after, "**", "*"), true
}
