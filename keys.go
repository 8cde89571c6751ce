package weir

import (
	"slices"

	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/mask"
)

// keyValues is room for the values of a key of several params, on the stack.
type keyValues [keytable.MaxParams]string

// read fills an empty v. It returns the value of each param, or nil if one has several.
func (v *keyValues) read(names []string, opts []CallOption) []string {
	for i, name := range names {
		switch o := lastOption(opts, name); {
		case o == nil:
		case o.kind == optionValues:
			return nil
		default:
			v[i] = o.value
		}
	}
	return v[:len(names)]
}

// keyNames returns the names under which calls give the params of the step's key.
func (s *step) keyNames() []string {
	if s.ownNames {
		return s.def.ownParams[:len(s.def.form.Params)]
	}
	return s.def.form.Params
}

// keyOption returns the value of a step's param. Under several params it has the
// key's text instead.
func (s *step) keyOption(opts []CallOption) CallOption {
	if !s.joins {
		return findOption(opts, s.param)
	}
	return s.def.joinedKeys(s.keyNames(), opts)
}

// joinedKeys returns a key for each combination of the params' values. One that the rule
// skips is "". If there are more than maxValues, its kind is optionTooMany.
func (d *definition) joinedKeys(names []string, opts []CallOption) CallOption {
	var single keyValues
	if values := single.read(names, opts); values != nil {
		return Param(d.param, d.joinedKey(values))
	}
	combinations := [][]string{nil}
	for _, name := range names {
		values := distinct(findOption(opts, name).all())
		if len(combinations)*len(values) > maxValues {
			return CallOption{kind: optionTooMany}
		}
		var longer [][]string
		for _, before := range combinations {
			for _, value := range values {
				longer = append(longer, append(slices.Clip(before), value))
			}
		}
		combinations = longer
	}
	keys := make([]string, len(combinations))
	for i, values := range combinations {
		keys[i] = d.joinedKey(values)
	}
	return ParamValues(d.param, keys)
}

func (d *definition) joinedKey(values []string) string {
	if d.limit.SkipMissing && slices.Contains(values, "") {
		return ""
	}
	return d.form.Key(values...)
}

// keyValue returns the one spelling of a key, such as the /64 of an IPv6 address.
func (d *definition) keyValue(text string) string { return d.form.Group(d.form.Canonical(text)) }

// showKey abridges a key's values, and masks those that can be secrets. A key that is no
// longer whole cannot be split, and is masked as one.
func (d *definition) showKey(policy mask.Policy, text string, whole bool) string {
	if !d.form.Joins() {
		return policy.Show(d.param, text)
	}
	values, ok := d.form.Split(text)
	if !ok || !whole {
		return policy.Show(d.form.Params[max(0, slices.IndexFunc(d.form.Params, policy.Secret))], text)
	}
	for i, param := range d.form.Params {
		values[i] = policy.Show(param, values[i])
	}
	return keytable.Join(values...)
}
