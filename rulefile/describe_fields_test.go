package rulefile

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/rule"
)

// A field is described if clearing it changes the words of some rule in the sample.
func TestEveryFieldIsDescribed(t *testing.T) {
	sample, err := Load("testdata/all.yaml")
	require.NoError(t, err)
	described := map[string]bool{}
	for r := range sample.All() {
		var only weir.Rules
		only.Add(r)
		before := Describe(only)[0]
		for _, f := range layoutOf(reflect.TypeOf(r).Elem()) {
			cleared := reflect.New(reflect.TypeOf(r).Elem())
			cleared.Elem().Set(reflect.ValueOf(r).Elem())
			cleared.Elem().FieldByIndex(f.index).SetZero()
			var changed weir.Rules
			changed.Add(cleared.Interface().(rule.Rule))
			after := Describe(changed)[0]
			// Kinds that embed one struct share its fields, so each counts once.
			owner := reflect.TypeOf(r).Elem()
			if len(f.index) > 1 {
				owner = owner.Field(f.index[0]).Type
			}
			if f.name == "refusal" {
				owner = reflect.TypeFor[rule.Refuser]()
			}
			key := owner.String() + " " + f.name
			described[key] = described[key] || after.Text != before.Text || f.name == "name"
		}
	}
	for key, ok := range described {
		assert.True(t, ok, "%s: set it in testdata/all.yaml, and say it in Describe", key)
	}
}

func TestGuardRunsEveryKind(t *testing.T) {
	sample, err := Load("testdata/all.yaml")
	require.NoError(t, err)
	for kind, list := range reflect.ValueOf(sample).Fields() {
		assert.False(t, list.IsZero(), "testdata/all.yaml has no %s rule", kind.Name)
	}
	guard, err := weir.New(weir.WithRules(sample), weir.WithStore(memstore.New()))
	require.NoError(t, err)
	defer guard.Close()
	assert.Len(t, guard.Snapshot().Rules, sample.Len())
}
