package weir

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir-go/weir/internal/deepcopy"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/rule"
)

// Response is the status, body and headers with which an HTTP server answers a refusal.
type Response = rule.Response

// RefuseWith is the default response of the rules that it is given with. A rule's own
// wins, field by field and header by header.
func RefuseWith(r Response) Rule { return Rules{Refusal: own(r)} }

func own(r Response) *Response {
	deepcopy.Detach(&r)
	return &r
}

// RefuseWith sets the HTTP response to the rule's refusals.
func (b FlowBuilder) RefuseWith(r Response) FlowBuilder { b.rule.Refusal = own(r); return b }

// RefuseWith sets the HTTP response to the rule's refusals.
func (b HotspotBuilder) RefuseWith(r Response) HotspotBuilder { b.rule.Refusal = own(r); return b }

// RefuseWith sets the HTTP response to the rule's refusals.
func (b AccessBuilder) RefuseWith(r Response) AccessBuilder { b.rule.Refusal = own(r); return b }

// RefuseWith sets the HTTP response to the rule's refusals.
func (b BreakerBuilder) RefuseWith(r Response) BreakerBuilder { b.rule.Refusal = own(r); return b }

// RefuseWith sets the HTTP response to the rule's refusals.
func (b AdaptiveBuilder) RefuseWith(r Response) AdaptiveBuilder { b.rule.Refusal = own(r); return b }

// Response returns what the rules say of the HTTP response, or nil. Its headers have
// canonical names, and its placeholders are not filled in. The caller must not change it.
func (e *BlockError) Response() *Response { return e.response }

// Adopt returns a refusal that was made outside the guard, with the response of the
// guard's rule that it names, or else with the default one.
func (g *Guard) Adopt(e BlockError) *BlockError {
	rs := g.rules.Load()
	e.response = rs.response
	if d := rs.byID[e.Rule]; d != nil && d.reason == e.Reason {
		e.response = d.live.response.Load()
	}
	return &e
}

// publishResponses gives each rule its response, and returns the guard's default. That is
// the default of its first source that has one, and the others borrow it. It needs g.mu.
func (g *Guard) publishResponses() *Response {
	var guards *Response
	for _, name := range slices.Sorted(maps.Keys(g.sources)) {
		guards = cmp.Or(guards, g.sources[name].rules.Refusal)
	}
	for _, source := range g.sources {
		fallback := cmp.Or(source.rules.Refusal, guards)
		shared := response.Complete(nil, fallback)
		for _, d := range source.defs {
			r := shared
			if its := response.Of(d.plain); its != nil {
				r = response.Complete(its, fallback)
			}
			d.live.response.Store(r)
		}
	}
	return response.Complete(nil, guards)
}
