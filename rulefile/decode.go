package rulefile

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

// decoder fills rules from nodes, and remembers where each was written.
type decoder struct {
	walker
	origins map[rule.Kind][]origin
	count   int
	// top is where the fields outside any rule were written.
	top origin
}

// origin is where a rule was written.
type origin struct {
	line   int
	fields []pair
	// unread names the fields that already have a fault, or holds "" if the whole
	// rule has. What validation says of them would only repeat it.
	unread []string
}

func decode(root *yaml.Node) (weir.Rules, error) {
	d := decoder{origins: map[rule.Kind][]origin{}}
	var rules weir.Rules
	d.file(d.resolve(root), reflect.ValueOf(&rules).Elem())
	if !d.stopped {
		rules = d.validate(rules)
	}
	if len(d.faults) == 0 {
		return rules, nil
	}
	found := d.faults
	if d.stopped {
		found = found[:len(found)-1] // why it stopped stays last
	}
	slices.SortStableFunc(found, func(a, b Fault) int { return cmp.Compare(a.Line, b.Line) })
	return weir.Rules{}, d.faults
}

func (d *decoder) file(root *yaml.Node, rules reflect.Value) {
	if root.Kind != yaml.MappingNode {
		d.stop(root.Line, "the file "+mismatch(root, rules.Type())+" such as flow and breaker (`weir import` converts Sentinel's rules)")
		return
	}
	kinds, pairs := layoutOf(rules.Type()), d.pairs(root, false, 0)
	// The version comes first, as a later format would be a heap of other faults.
	if i := slices.IndexFunc(pairs, func(p pair) bool { return p.key == "version" }); i >= 0 {
		n := d.resolve(pairs[i].value)
		if version, _ := parseInt(n.Value); version != Version {
			d.stop(pairs[i].line, fmt.Sprintf("version is %.20q, want %d: this release of Weir reads no other", n.Value, Version))
		}
	}
	for _, p := range pairs {
		d.place = Fault{Field: p.key}
		switch i := kinds.find(p.key); {
		case p.key == response.Field:
			d.field(&d.top, p, rules.FieldByIndex(kinds[i].index))
		case i >= 0:
			d.list(p, rules.FieldByIndex(kinds[i].index))
		case p.key != "version" && p.key != "$schema":
			d.fault(p.line, kinds.unknown(p.key))
		}
	}
	// A file cut short after its version must not clear the rules. One that is in
	// braces cannot have been.
	if len(d.origins) == 0 && len(d.faults) == 0 && root.Style&yaml.FlowStyle == 0 {
		d.stop(root.Line, "the file has no rules, "+wantRules)
	}
}

func (d *decoder) list(p pair, list reflect.Value) {
	n, kind := d.resolve(p.value), rule.Kind(p.key)
	if n.Kind != yaml.SequenceNode {
		d.fault(p.line, mismatch(n, list.Type()))
		return
	}
	d.count += len(n.Content)
	if d.count > MaxRules {
		d.stop(p.line, tooManyRules())
		return
	}
	fields := layoutOf(list.Type().Elem())
	list.Grow(len(n.Content))
	list.SetLen(len(n.Content))
	d.origins[kind] = make([]origin, len(n.Content))
	for i := 0; i < len(n.Content) && !d.stopped; i++ {
		d.place = Fault{Kind: kind, Index: i}
		d.origins[kind][i] = d.rule(n.Content[i], list.Index(i), fields)
	}
}

func (d *decoder) rule(n *yaml.Node, v reflect.Value, fields layout) origin {
	o := origin{line: n.Line}
	n = d.resolve(n)
	if n.Kind != yaml.MappingNode {
		d.fault(o.line, mismatch(n, v.Type()))
		o.unread = []string{""}
		return o
	}
	d.fields(&o, "", n, v, fields)
	for _, f := range fields {
		if !f.optional && o.find(f.name) == nil {
			d.place.Field = f.name
			d.fault(o.line, "is missing")
			o.unread = append(o.unread, f.name)
		}
	}
	return o
}

// fields reads a mapping into a struct. Their names in faults begin with the prefix.
func (d *decoder) fields(o *origin, prefix string, n *yaml.Node, v reflect.Value, fields layout) {
	for _, p := range d.pairs(n, false, 0) {
		name, i := p.key, fields.find(p.key)
		p.key = prefix + name
		switch {
		case i < 0:
			d.place.Field, o.unread = p.key, append(o.unread, p.key)
			d.fault(p.line, fields.unknown(name))
		case fields[i].rest != nil && cmp.Or(p.value.Alias, p.value).Kind == yaml.SequenceNode:
			d.continued(o, p, v.FieldByIndex(fields[i].index), v.FieldByIndex(fields[i].rest))
		default:
			d.field(o, p, v.FieldByIndex(fields[i].index))
		}
	}
}

// continued reads a list into a field and the one that continues it.
func (d *decoder) continued(o *origin, p pair, first, rest reflect.Value) {
	d.field(o, p, rest)
	if rest.Len() > 0 {
		first.Set(rest.Index(0))
		rest.Set(rest.Slice(1, rest.Len()))
	}
	if rest.Len() == 0 {
		rest.SetZero()
	}
}

// field reads a value, or a group of fields such as refusal.status and refusal.body.
func (d *decoder) field(o *origin, p pair, v reflect.Value) {
	d.place.Field, o.fields = p.key, append(o.fields, p)
	before := len(d.faults)
	if v.Kind() != reflect.Pointer || v.Type().Elem().Kind() != reflect.Struct {
		d.value(p.value, v)
	} else if n, group := d.resolve(p.value), v.Type().Elem(); n.Kind == yaml.MappingNode {
		v.Set(reflect.New(group))
		d.fields(o, p.key+".", n, v.Elem(), layoutOf(group))
	} else {
		d.fault(p.line, mismatch(n, group))
	}
	if len(d.faults) > before {
		o.unread = append(o.unread, p.key)
	}
}

// value reports whether it read the node without a fault.
func (d *decoder) value(n *yaml.Node, v reflect.Value) bool {
	before, line := len(d.faults), n.Line
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	n = d.resolve(n)
	switch {
	case d.stopped:
	case v.Kind() == reflect.Slice && n.Kind == yaml.SequenceNode:
		v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			valid := d.value(item, v.Index(i))
			// YAML folds an entry that is indented too far into the one before it.
			if valid && item.Style == 0 && strings.Contains(item.Value, " - ") {
				d.fault(item.Line, "has an entry with a dash in it, want the list's dashes in one column, or the entry in quotes")
			}
		}
	case v.Kind() == reflect.Map && n.Kind == yaml.MappingNode:
		v.Set(reflect.MakeMap(v.Type()))
		item := reflect.New(v.Type().Elem()).Elem()
		for _, p := range d.pairs(n, true, 0) {
			d.value(orList(p.value, item), item)
			v.SetMapIndex(reflect.ValueOf(p.key), item)
		}
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Map:
		d.fault(line, mismatch(n, v.Type()))
	default:
		d.scalar(n, v, line)
	}
	return len(d.faults) == before
}

// orList reads a single value as a list of one, and none as an empty list, where v is a list.
func orList(n *yaml.Node, v reflect.Value) *yaml.Node {
	target := cmp.Or(n.Alias, n)
	if v.Kind() != reflect.Slice || target.Kind != yaml.ScalarNode {
		return n
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Line: n.Line}
	if !isNull(target) {
		list.Content = []*yaml.Node{n}
	}
	return list
}

func (d *decoder) scalar(n *yaml.Node, v reflect.Value, line int) {
	valid := setScalar(v, n)
	switch {
	case !valid:
		d.fault(line, mismatch(n, v.Type()))
	case n.Value != strings.TrimSpace(n.Value) && slices.Contains([]string{"resource", "except", "param", "limit_by", "limit_from"}, d.place.Field):
		d.fault(line, fmt.Sprintf("is %.40q, want no space around it: it would match nothing", n.Value))
	}
}

// validate holds the rules to what rules given in code are held to.
func (d *decoder) validate(rules weir.Rules) weir.Rules {
	rules, err := weir.Collect(rules)
	faults, ok := errors.AsType[rule.Faults](err)
	if err != nil && !ok {
		d.stop(1, err.Error())
	}
	for i := 0; i < len(faults) && !d.stopped; i++ {
		f := faults[i]
		o := d.top
		if f.Kind != "" {
			o = d.origins[f.Kind][f.Index]
		}
		d.place = Fault{Kind: f.Kind, Index: f.Index, Field: f.Field}
		switch p := o.find(f.Field); {
		case o.explains(f.Field):
		case p != nil:
			d.fault(p.lineOf(f.Problem), f.Problem)
		case f.Field == "per":
			d.fault(o.line, "is missing, want a period such as 1s")
		case f.Field == "name":
			d.fault(o.line, words.Show(f.Rule)+" "+f.Problem)
		default:
			d.fault(o.line, f.Problem)
		}
	}
	return rules
}

func (o origin) find(name string) *pair {
	if i := slices.IndexFunc(o.fields, func(p pair) bool { return p.key == name }); i >= 0 {
		return &o.fields[i]
	}
	return nil
}

// explains reports whether a field's fault follows from one already reported.
func (o origin) explains(field string) bool {
	return slices.ContainsFunc(o.unread, func(unread string) bool {
		return unread == "" || unread == field || field == "name" && o.find(field) == nil ||
			unread == "algorithm" && slices.Contains([]string{"per", "period", "time_zone", "burst", "warm_up", "cluster"}, field)
	})
}

// lineOf returns the line of the list entry that a problem quotes, or else of
// the field.
func (p pair) lineOf(problem string) int {
	quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(problem, "has "))
	if entry, err := strconv.Unquote(quoted); err == nil {
		if i := slices.IndexFunc(p.value.Content, func(n *yaml.Node) bool { return n.Value == entry }); i >= 0 {
			return p.value.Content[i].Line
		}
	}
	return p.line
}
