package field_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/internal/field"
)

func TestAParamThatNoRequestCanHave(t *testing.T) {
	for name, problem := range map[string]string{
		"user": "", "my param: x": "", "header": "", "Header:X-Api-Key": "", "header::authority": "", "query:a b[]": "", "path:*": "",
		"header: X": `want "header:X"`, "query :q": `want "query:q"`, "cookie:\u00a0sid": `want "cookie:sid"`,
		"header:": "valid name", "header:X Api Key": "valid name", "header:A,B": "valid name", "cookie:sid=": "valid name",
	} {
		var faults field.Faults
		if faults.Param("param", name); problem == "" {
			assert.Empty(t, faults, name)
		} else {
			assert.ErrorContains(t, faults.Of("", ""), problem, name)
		}
	}
}
