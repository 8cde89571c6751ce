package sentinel

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/weir-go/weir/access"
	"github.com/weir-go/weir/hotspot"
)

const (
	originParam = "origin"
	originNote  = `Pass the caller's name, which Sentinel calls its origin, as weir.Param("origin", name).`
	// unlimited is, for each second or at a time, more than one process can reach.
	unlimited = 1_000_000_000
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
		r.Allow = origins
		s.change("a call with no origin passes Sentinel's allow list, and fails Weir's")
	}
	if im.authorities[r.Resource] {
		s.fail("Sentinel uses only the first authority rule of a resource")
	} else if s.failure == "" {
		im.authorities[r.Resource] = true
	}
	s.out.Access = append(s.out.Access, r)
}

// limitOrigin limits one caller, or each of the "other" ones.
func (im *importer) limitOrigin(s *source, r hotspot.Rule, origin string) {
	s.note(originNote)
	s.note("A limit of 1000000000 stands for none, for the callers that a rule leaves alone.")
	word := strings.ToLower(strings.TrimFunc(norm.NFKC.String(origin), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }))
	if word != origin && (word == "default" || word == "other") {
		s.change("limitApp is %q, which Sentinel takes for one caller's name and not for %q", origin, word)
	}
	r.Param = originParam
	s.otherOrigins = origin == "other"
	if !s.otherOrigins {
		im.origins[r.Resource] = append(im.origins[r.Resource], origin)
		r.Limit, r.Overrides = unlimited, map[string]int{origin: r.Limit}
	} else if len(im.others[r.Resource]) == maxOtherRules {
		s.fail("its resource has more than %d rules for other callers", maxOtherRules)
	}
	s.addHotspot(r)
}

// exemptNamedOrigins runs last, as any file may name a caller.
func (im *importer) exemptNamedOrigins() {
	for resource, indexes := range im.others {
		for _, i := range indexes {
			r := &im.Rules.Hotspot[i]
			for _, origin := range im.origins[resource] {
				if r.Overrides == nil {
					r.Overrides = map[string]int{}
				}
				r.Overrides[origin] = unlimited
			}
		}
	}
}
