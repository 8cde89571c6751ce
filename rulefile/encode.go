package rulefile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/rule"
)

// YAML writes rules as a file that [Parse] reads back. It does not validate
// them, and fails only on text that is not UTF-8.
func YAML(rules weir.Rules) ([]byte, error) {
	out := bytes.NewBuffer(fmt.Appendf(nil, "version: %d\n", Version))
	if rules.Refusal != nil {
		n, err := defaultResponse(rules)
		if err != nil {
			return nil, err
		}
		text, err := yaml.Marshal(n)
		if err != nil {
			return nil, err
		}
		out.WriteString(response.Field + ":\n")
		writeIndented(out, text, "  ")
	}
	if rules.Len() == 0 {
		out.WriteString("flow: []\n")
	}
	for kind, list := range lists(rules) {
		fmt.Fprintf(out, "%s:\n", kind)
		fields := layoutOf(list.Type().Elem())
		// One rule at a time, as the library holds a whole document's events.
		for i := range list.Len() {
			n, err := nodeOf(list.Index(i), fields)
			if err != nil {
				return nil, fmt.Errorf("rulefile: %s rule %d: %w", kind, i+1, err)
			}
			text, err := yaml.Marshal(n)
			if err != nil {
				return nil, err
			}
			writeIndented(out, text, "  - ")
		}
	}
	return out.Bytes(), nil
}

// writeIndented puts a prefix before the first line, and as many spaces before the others.
func writeIndented(out *bytes.Buffer, text []byte, prefix string) {
	for line := range bytes.Lines(text) {
		out.WriteString(prefix)
		out.Write(line)
		prefix = strings.Repeat(" ", len(prefix))
	}
}

func defaultResponse(rules weir.Rules) (*yaml.Node, error) {
	n, err := nodeOf(reflect.ValueOf(rules.Refusal), nil)
	if err != nil {
		return nil, fmt.Errorf("rulefile: %s: %w", response.Field, err)
	}
	return n, nil
}

// JSON is [YAML] for JSON, with one rule on each line. Use it in place of
// [json.Marshal], which writes durations as bare numbers.
func JSON(rules weir.Rules) ([]byte, error) {
	out := fmt.Appendf(nil, "{\n  \"version\": %d", Version)
	if rules.Refusal != nil {
		n, err := defaultResponse(rules)
		if err != nil {
			return nil, err
		}
		out = appendJSON(fmt.Appendf(out, ",\n  %q: ", response.Field), n)
	}
	for kind, list := range lists(rules) {
		out = fmt.Appendf(out, ",\n  %q: [", kind)
		fields := layoutOf(list.Type().Elem())
		for i := range list.Len() {
			n, err := nodeOf(list.Index(i), fields)
			if err != nil {
				return nil, fmt.Errorf("rulefile: %s rule %d: %w", kind, i+1, err)
			}
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(append(out, "\n    "...), n)
		}
		out = append(out, "\n  ]"...)
	}
	return append(out, "\n}\n"...), nil
}

// lists yields each kind that has rules.
func lists(rules weir.Rules) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		v := reflect.ValueOf(rules)
		for _, kind := range layoutOf(v.Type()) {
			if list := v.FieldByIndex(kind.index); list.Kind() == reflect.Slice && list.Len() > 0 && !yield(kind.name, list) {
				return
			}
		}
	}
}

// nodeOf takes the fields of a rule, so that a long list finds them once.
func nodeOf(v reflect.Value, fields layout) (*yaml.Node, error) {
	n := &yaml.Node{Kind: yaml.MappingNode}
	var children []reflect.Value
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.String:
		return textNode(v.String())
	case reflect.Int64:
		return textNode(rule.FormatDuration(time.Duration(v.Int())))
	case reflect.Struct:
		if fields == nil {
			fields = layoutOf(v.Type())
		}
		for _, f := range fields {
			// An empty list is not zero: `deny: []` is valid where no deny is not.
			if value := f.of(v); !f.optional || !value.IsZero() {
				children = append(children, reflect.ValueOf(f.name), value)
			}
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			children = append(children, key, v.MapIndex(key))
		}
	case reflect.Slice:
		n.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			children = append(children, item)
		}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v)}, nil
	}
	const fewEnoughForOneLine = 6
	if v.Kind() != reflect.Struct && len(children) <= fewEnoughForOneLine {
		n.Style = yaml.FlowStyle
	}
	for _, child := range children {
		item, err := nodeOf(child, nil)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, item)
	}
	return n, nil
}

func textNode(text string) (*yaml.Node, error) {
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("%.40q is not UTF-8", text)
	}
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: tagString, Value: text}
	if strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./") != "" || strings.HasPrefix(text, "//") {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n, nil
}

func appendJSON(out []byte, n *yaml.Node) []byte {
	if n.Tag == tagString {
		quoted, _ := json.Marshal(n.Value) // a string always encodes
		return append(out, quoted...)
	} else if n.Kind == yaml.ScalarNode {
		return append(out, n.Value...)
	}
	brackets, separators := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out = append(out, brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			out = append(out, separators[i%2], ' ')
		}
		out = appendJSON(out, child)
	}
	return append(out, brackets[1])
}
