package check

import (
	"slices"
	"strings"

	"github.com/weir-go/weir/access"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/rule"
)

func accessKind() Kind {
	return Kind{Name: rule.KindAccess, Reason: rule.ReasonAccess, Start: startAccess, Stateless: true}
}

func startAccess(plain rule.Rule, _ Engine, _ Env) Engine {
	r := plain.(*access.Rule)
	if field.HasScheme(r.Param) { // adapters give these in one spelling
		r = new(*r)
		r.Allow = slices.Concat(r.Allow, field.CanonicalValues(r.Param, r.Allow))
		r.Deny = slices.Concat(r.Deny, field.CanonicalValues(r.Param, r.Deny))
	}
	return stateless{&accessList{param: r.Param, list: access.New(*r)}}
}

type accessList struct {
	Base
	param string
	list  *access.List
}

// Admit holds each value of a repeated param to the list, and with an address, those
// that it says it is a proxy for.
func (a *accessList) Admit(c *Call, _ *Ticket) Verdict {
	values := c.Request.Values(a.param)
	if values == nil {
		values = []string{c.Request.Param(a.param)}
	}
	for _, value := range values {
		if !a.list.Admits(value) {
			return Verdict{Refuse: rule.ClassDenied, Value: value}
		}
	}
	if a.param != clientaddr.Param {
		return Verdict{}
	}
	for value := range strings.FieldsSeq(c.Request.Param(clientaddr.UnverifiedParam)) {
		if !a.list.Admits(value) {
			return Verdict{Refuse: rule.ClassDenied, Value: value}
		}
	}
	return Verdict{}
}
