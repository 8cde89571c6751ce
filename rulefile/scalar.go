package rulefile

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weir-go/weir/rule"
)

// setScalar stores a node's value in v, and reports whether it is of v's type.
// Text is taken as it is written, so that an ID such as 007 or no stays itself.
// A number or a boolean may be in quotes, as templates write them.
func setScalar(v reflect.Value, n *yaml.Node) (ok bool) {
	if n.Kind != yaml.ScalarNode || isNull(n) {
		return false
	}
	switch target := v.Addr().Interface().(type) {
	case *time.Duration:
		*target, ok = rule.ParseDuration(n.Value)
		return ok
	case *int:
		*target, ok = parseInt(n.Value)
		return ok
	case *float64:
		f, err := strconv.ParseFloat(n.Value, 64)
		*target = f
		return err == nil
	case *bool:
		unquoted := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}
		return unquoted.ShortTag() != tagNull && unquoted.Decode(target) == nil
	}
	v.SetString(n.Value)
	choices := choicesOf(v.Type())
	i := slices.IndexFunc(choices, func(choice string) bool { return fold(choice) == fold(n.Value) })
	if i >= 0 {
		v.SetString(choices[i])
	}
	return i >= 0 || choices == nil
}

// mismatch words the problem with a node that is not of the type.
func mismatch(n *yaml.Node, t reflect.Type) string {
	got := fmt.Sprintf("is %.40q", n.Value)
	switch {
	case n.Kind == yaml.SequenceNode:
		got = "is a list"
	case n.Kind == yaml.MappingNode:
		got = "is a mapping"
	case isNull(n):
		got = "has no value"
	}
	if choices := choicesOf(t); choices != nil {
		return got + ", want one of " + strings.Join(choices, ", ")
	}
	if t == reflect.TypeFor[rule.Conditions]() {
		return got + ", want a mapping such as {plan: [free]}"
	}
	if t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Struct && n.Kind == yaml.ScalarNode && !isNull(n) {
		return got + ", want a list: put it in square brackets"
	}
	return got + ", want " + map[reflect.Kind]string{
		reflect.Int64:   "a duration with a unit (ns, us, ms, s, m, h or d), such as 500ms, 1h30m or 7d",
		reflect.Int:     "a whole number such as 1000",
		reflect.Float64: "a fraction such as 0.5",
		reflect.Bool:    "true or false",
		reflect.String:  "text",
		reflect.Slice:   "a list, or [] for none",
		reflect.Map:     "a mapping such as {vip: 100}",
		reflect.Struct:  "a mapping of fields",
	}[t.Kind()]
}

// parseInt reads decimal only, where the YAML library takes 010 for eight. It
// takes 1_000, 1e6 and 100.0, but not 1.000, which is a thousand to many.
func parseInt(text string) (int, bool) {
	text = strings.ReplaceAll(text, "_", "")
	if n, err := strconv.Atoi(text); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(text, 64)
	const exact = min(1<<53, math.MaxInt)
	if err != nil || f != math.Trunc(f) || math.Abs(f) > exact || strings.HasSuffix(text, ".000") {
		return 0, false
	}
	return int(f), true
}
