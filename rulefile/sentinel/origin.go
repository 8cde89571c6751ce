package sentinel

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/weir-go/weir/access"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/rule"
)

const (
	originParam = "origin"
	originNote  = `Pass the caller's name, which Sentinel calls its origin, as weir.Param("origin", name).`
	// maxOtherRules bounds the rules that each list all of a resource's named callers.
	maxOtherRules = 8
)

func javaAuthority(im *importer, s *source) {
	s.note(originNote)
	r := access.Rule{Scope: s.scope(wholeName), Param: originParam}
	origins := slices.DeleteFunc(strings.Split(s.text("limitApp"), ","), func(origin string) bool { return origin == "" })
	if strings.TrimSpace(strings.Join(origins, "")) == "" {
		s.fail("limitApp names no caller")
	}
	if s.choice("strategy", 0, 1) == 1 {
		r.Deny = origins
	} else {
		r.Allow, r.Unless = origins, rule.Conditions{originParam: {""}}
		s.note("A call with no origin passes an allow list, as it did in Sentinel. To refuse it, delete the rule's unless.")
	}
	if im.authorities[r.Resource] {
		s.fail("Sentinel uses only the first authority rule of a resource")
	} else if s.failure == "" {
		im.authorities[r.Resource] = true
	}
	s.out.Access = append(s.out.Access, r)
}

// limitOrigin limits one caller, or each of the "other" ones.
func (im *importer) limitOrigin(s *source, scope rule.Scope, spec flow.Spec, origin string) {
	s.note(originNote)
	if scope.Conditional() {
		s.change("Sentinel counts the calls of every caller in the chain, and Weir only those of the caller that it limits")
	}
	word := strings.ToLower(strings.TrimFunc(norm.NFKC.String(origin), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }))
	if word != origin && (word == "default" || word == "other") {
		s.change("limitApp is %q, which Sentinel takes for one caller's name and not for %q", origin, word)
	}
	s.otherOrigins = origin == "other"
	if !s.otherOrigins {
		addWhen(&scope, originParam, s.literal("limitApp", origin))
		if s.failure == "" {
			im.origins[scope.Resource] = append(im.origins[scope.Resource], origin)
		}
		s.addFlow(scope, spec)
		return
	}
	if len(im.others[scope.Resource]) == maxOtherRules {
		s.fail("its resource has more than %d rules for other callers", maxOtherRules)
	}
	s.addHotspot(hotspot.Rule{Scope: scope, Spec: spec, Param: originParam})
}

// exemptNamedOrigins runs last, as any file may name a caller.
func (im *importer) exemptNamedOrigins() {
	for resource, indexes := range im.others {
		named := slices.Compact(slices.Sorted(slices.Values(im.origins[resource])))
		for _, i := range indexes {
			if len(named) > 0 {
				im.Rules.Hotspot[i].Unless = rule.Conditions{originParam: slices.Clone(named)}
			}
		}
	}
}
