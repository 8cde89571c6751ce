package lint

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/rule"
)

func TestParams(t *testing.T) {
	for _, c := range []struct{ resource, param, fix string }{
		{"/a", "ip", ""}, {"/a", "tenant", ""}, {"/a", "Header:X-Key", ""}, {"job", "client_ip", ""},
		{"/u/{id}", "path:id", ""}, {"/u/:id", "path:id", ""}, {"/u/*", "path:id", ""},
		{"/a", "client_ip", `write "ip"`}, {"*", "IP", `write "ip"`},
		{"/a", "headers:X-Key", `write "header:X-Key"`}, {"/a", "X-Key", `write "header:X-Key"`},
		{"/u/{uid}", "path:id", "put {id} in the rule's path"},
	} {
		w, found := Params(&hotspot.Rule{Scope: rule.Scope{Resource: c.resource}, Param: c.param})
		assert.Equal(t, c.fix, w.Fix, c)
		assert.Equal(t, c.fix != "", found, c)
	}
}

func TestPatterns(t *testing.T) {
	for want, scopes := range map[bool][]rule.Scope{
		false: {{Resource: "/a/*", Except: []string{"/a/b"}}, {Resource: "get /a", Disabled: true}},
		true:  {{Resource: "get /a"}, {Resource: "*", Except: []string{"/a?b"}}, {Resource: "/a", Except: []string{"*"}}},
	} {
		for _, scope := range scopes {
			_, found := Patterns(&hotspot.Rule{Scope: scope})
			assert.Equal(t, want, found, scope)
		}
	}
}
