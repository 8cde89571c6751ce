package weir

import (
	"cmp"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/rule"
)

// These tests walk the fields of Rules, so each fails for a new kind or field until
// it has its place. Package rulefile holds the schema and the description to them,
// and the browser tests the form.

// builders has a builder of each kind, by its field in Rules.
var builders = map[string]Rule{
	"Access":   Access("r", "p"),
	"Adaptive": Adaptive("r"),
	"Breaker":  Breaker("r"),
	"Hotspot":  Hotspot("r", "p", "q"),
	"Timeout":  Timeout("r", 1),
	"Retry":    Retry("r"),
	"Flow":     Flow("r"),
}

// filled returns a value in which nothing is zero. Each string is the path to it.
func filled(t reflect.Type, path string) reflect.Value {
	v := reflect.New(t).Elem()
	switch t.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				value.Set(filled(field.Type, field.Name))
			}
		}
	case reflect.Pointer:
		v.Set(filled(t.Elem(), path).Addr())
	case reflect.Slice:
		v.Set(reflect.Append(v, filled(t.Elem(), path)))
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(filled(t.Key(), path), filled(t.Elem(), path))
	case reflect.String:
		v.SetString(path)
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(t))
	}
	return v
}

func fieldsOf(kind reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(kind), func(f reflect.StructField) bool { return f.Anonymous })
}

func kindLists() []reflect.StructField {
	return slices.DeleteFunc(fieldsOf(reflect.TypeFor[Rules]()), func(f reflect.StructField) bool { return f.Type.Kind() != reflect.Slice })
}

func nameInFile(f reflect.StructField) string {
	return cmp.Or(f.Tag.Get("continues"), strings.Split(f.Tag.Get("json"), ",")[0])
}

func TestEachKindIsNamedAsItsList(t *testing.T) {
	for _, list := range kindLists() {
		one, ok := reflect.New(list.Type.Elem()).Interface().(rule.Rule)
		require.True(t, ok, "%s is no rule.Rule", list.Type.Elem())
		assert.EqualValues(t, nameInFile(list), one.Kind())
	}
}

func TestChecksRunInTheOrderOfTheirLists(t *testing.T) {
	var order []int
	for r := range filled(reflect.TypeFor[Rules](), "").Interface().(Rules).All() {
		if r.Kind() != rule.KindFlow && r.Kind() != rule.KindHotspot {
			order = append(order, check.KindOf(r).Order)
		}
	}
	assert.IsIncreasing(t, order, "check.KindOf and Rules list the kinds in different orders")
}

func TestBuildersSetEveryField(t *testing.T) {
	for _, list := range kindLists() {
		require.NotNil(t, builders[list.Name], "add a %s builder to builders", list.Name)
		var built Rules
		for _, method := range reflect.ValueOf(builders[list.Name]).Methods() {
			var args []reflect.Value
			for in := range method.Type().Ins() {
				args = append(args, filled(in, "x"))
			}
			call := method.Call
			if method.Type().IsVariadic() {
				call = method.CallSlice
			}
			call(args)[0].Interface().(Rule).addTo(&built, new(rule.Faults))
		}
		for _, field := range fieldsOf(list.Type.Elem()) {
			sets := func(r rule.Rule) bool { return !reflect.ValueOf(r).Elem().FieldByIndex(field.Index).IsZero() }
			assert.True(t, slices.ContainsFunc(slices.Collect(built.All()), sets), "no method of the %s builder sets %s", list.Name, field.Name)
		}
	}
}

func TestASourceHandsOutACopyOfEveryField(t *testing.T) {
	g, err := New()
	require.NoError(t, err)
	defer g.Close()
	held := filled(reflect.TypeFor[Rules](), "").Interface().(Rules)
	g.sources["full"] = sourceState{rules: held}
	copied := g.Source("full").Rules()
	require.Equal(t, held, copied)
	originals := slices.Collect(held.All())
	for i, r := range slices.Collect(copied.All()) {
		a, b := reflect.ValueOf(r).Elem(), reflect.ValueOf(originals[i]).Elem()
		for _, field := range fieldsOf(a.Type()) {
			if slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, field.Type.Kind()) {
				assert.NotEqual(t, a.FieldByIndex(field.Index).Pointer(), b.FieldByIndex(field.Index).Pointer(), "%s %s is shared", r.Kind(), field.Name)
			}
		}
	}
}

func TestEveryListOfValuesCanBeMasked(t *testing.T) {
	notValues := []string{"Except", "MoreParams"}
	for r := range filled(reflect.TypeFor[Rules](), "").Interface().(Rules).All() {
		listed := map[string]bool{}
		for _, v := range r.Common().Conditions() {
			listed[v.Field] = true
		}
		if holder, ok := r.(rule.ValueHolder); ok {
			for _, v := range holder.Values() {
				assert.Contains(t, r.Params(), v.Param, "%s: Params lacks the param of %s", r.Kind(), v.Field)
				listed[v.Field] = true
			}
		}
		for _, field := range fieldsOf(reflect.TypeOf(r).Elem()) {
			holdsText := field.Type.Kind() == reflect.Map || field.Type == reflect.TypeFor[[]string]()
			if holdsText && !slices.Contains(notValues, field.Name) {
				assert.Contains(t, slices.Collect(maps.Keys(listed)), nameInFile(field), "%s: Values lacks it, so a page would show its secrets", r.Kind())
			}
		}
	}
}

func TestTourHasEveryKind(t *testing.T) {
	tour, err := os.ReadFile("doc.go")
	require.NoError(t, err)
	for _, list := range kindLists() {
		assert.True(t, strings.Contains(string(tour), "["+list.Name+"]"), "doc.go lacks %s", list.Name)
	}
}

func TestManualHasEveryField(t *testing.T) {
	page, err := os.ReadFile("docs/rules-file.md")
	require.NoError(t, err)
	for _, list := range kindLists() {
		for _, field := range append(fieldsOf(list.Type.Elem()), list) {
			assert.True(t, strings.Contains(string(page), "`"+nameInFile(field)+"`"), "docs/rules-file.md lacks %s", nameInFile(field))
		}
	}
}
