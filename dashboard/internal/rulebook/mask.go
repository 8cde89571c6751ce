package rulebook

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/rule"
)

// Mask says which params are secret.
type Mask mask.Policy

func (m Mask) secret(param string) bool { return mask.Policy(m).Secret(param) }

// rewrite replaces each value of a param that the rule holds. It returns the
// field in which two keys became one, if any.
func (e Entry) rewrite(replace func(field, param, value string) string) (clash string) {
	list := func(field, param string, values []string) {
		for i := range values {
			values[i] = replace(field, param, values[i])
		}
	}
	key := func(field string, form keytable.Form, text string) string {
		values, _ := form.Split(text) // the rule is valid
		for i, param := range form.Params {
			values[i] = replace(field, param, values[i])
		}
		return keytable.Join(values...)
	}
	keys := func(field string, form keytable.Form, limits map[string]int) {
		was := maps.Clone(limits)
		clear(limits)
		for _, value := range slices.Sorted(maps.Keys(was)) {
			limits[key(field, form, value)] = was[value]
		}
		if len(limits) < len(was) {
			clash = field
		}
	}
	var held []rule.Values
	if holder, ok := e.rule.(rule.ValueHolder); ok {
		held = holder.Values()
	}
	for _, v := range append(held, e.Conditions()...) {
		list(v.Field, v.Param, v.List)
		keys(v.Field, keytable.FormOf(append([]string{v.Param}, v.MoreParams...)...), v.Limits)
	}
	return clash
}

// masker gives each secret a stand-in of its own. The same rules in the same order
// always get the same stand-ins.
type masker struct {
	policy            mask.Policy
	standIns, secrets map[string]string
	uses              map[string]int
}

func (m Mask) newMasker() masker {
	return masker{mask.Policy(m), map[string]string{}, map[string]string{}, map[string]int{}}
}

// hide returns a copy of the rule with stand-ins for its secrets.
func (m masker) hide(e Entry) Entry {
	masked := e.clone()
	masked.rewrite(func(_, param, value string) string {
		if value == "" || value == "*" || !m.policy.Secret(param) {
			return value
		}
		if m.standIns[value] == "" {
			// Long tokens that start alike have one mask.
			standIn := m.policy.Show(param, value)
			m.uses[standIn]++
			if m.uses[standIn] > 1 {
				standIn = fmt.Sprintf("%s-%d", standIn, m.uses[standIn])
			}
			m.standIns[value], m.secrets[standIn] = standIn, value
		}
		return m.standIns[value]
	})
	return masked
}

// secretsOf returns the secret behind each stand-in in a rule's form.
func (m Mask) secretsOf(e Entry) map[string]string {
	hider := m.newMasker()
	hider.hide(e)
	return hider.secrets
}

// Terms returns the params that a rule reads, and the values that it lists, masked.
func (e Entry) Terms(m Mask) []string {
	terms := slices.Clone(field.ParamsOf(e.rule))
	m.newMasker().hide(e).rewrite(func(_, _, value string) string {
		terms = append(terms, value)
		return value
	})
	return terms
}

// reveal puts the secrets back in an edited rule.
func (m Mask) reveal(e Entry, secrets map[string]string) error {
	var faults Faults
	fault := func(field, problem string) {
		if len(faults) == 0 {
			faults = Faults{{field, problem}}
		}
	}
	clash := e.rewrite(func(field, param, value string) string {
		secret, known := secrets[value]
		switch {
		case known && m.secret(param):
			return secret
		case known:
			fault(field, fmt.Sprintf("has masked values, want them typed out: the values of %.60q are not secret", param))
		case strings.HasPrefix(value, mask.Prefix) && m.secret(param):
			fault(field, fmt.Sprintf("has %.40q, want the value itself: a mask stands only for a value already in this rule", value))
		}
		return value
	})
	if clash != "" {
		fault(clash, "has one value both masked and typed out, want it once")
	}
	if faults != nil {
		return faults
	}
	return nil
}
