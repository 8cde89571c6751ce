package hotspot

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/meter/compile"
	"github.com/weir-go/weir/internal/words"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/rule"
)

const (
	// DefaultMaxKeys is how many keys a rule tracks unless it says otherwise.
	DefaultMaxKeys = keytable.DefaultMaxKeys

	maxMaxKeys = 1 << 30
	maxTiers   = 1_000_000
)

// Rule limits the calls to a resource for each value of a param. It is plain
// data.
type Rule struct {
	rule.Scope
	// Param names the param whose values are limited. The values of "ip" are
	// read as addresses, and IPv6 is grouped by IPv6Prefix.
	Param string `json:"param"`
	// MoreParams names up to three further params of the key. Each combination of values
	// then has its own limit. A rules file lists them under param.
	MoreParams []string `json:"more_params,omitempty" continues:"param"`
	// IPv6Prefix is how many leading bits of an IPv6 "ip" make one key. The default is 64.
	IPv6Prefix *int `json:"ipv6_prefix,omitempty"`
	flow.Spec
	// Overrides gives some values a limit of their own. It wins over Limits. A CIDR range
	// gives its limit to each key in it, and the narrowest wins. [JoinKey] writes a key of
	// several params.
	Overrides map[string]int `json:"overrides,omitempty"`
	// LimitBy names a second param, whose value picks a limit from Limits. An
	// unknown one gets the base limit. An address may pick one by a CIDR range.
	LimitBy string         `json:"limit_by,omitempty"`
	Limits  map[string]int `json:"limits,omitempty"`
	// MaxKeys bounds the keys that are tracked, over all matching resources.
	MaxKeys *int `json:"max_keys,omitempty"`
	// SkipMissing exempts calls in which a param of the key is missing or empty.
	// Otherwise that counts as one value, so they share a key.
	SkipMissing bool `json:"skip_missing,omitempty"`
	// Refusal is the HTTP response to the calls that the rule refuses.
	Refusal *rule.Response `json:"refusal,omitempty"`
}

// ID returns the rule's identity, such as "hotspot:checkout:user:token-bucket:1m".
func (r Rule) ID() string {
	details := []string{r.form().Name(), compile.Shape(r.Spec)}
	if bits := field.Or(r.IPv6Prefix, clientaddr.CustomerBits); bits != clientaddr.CustomerBits {
		details = append(details, fmt.Sprint("ipv6-", bits))
	}
	return field.ID(r.Scope, rule.KindHotspot, details...)
}

// Response returns the Refusal.
func (r Rule) Response() *rule.Response { return r.Refusal }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope, r.Params()...)
	response.Check(&f, r.Refusal)
	r.checkKey(&f)
	if r.LimitFrom != "" && slices.Contains(r.form().Params, r.LimitFrom) {
		f.Add("limit_from", "is a param of the key, want another")
	}
	f = append(f, r.Spec.Validate()...)
	if r.Cluster == rule.Leased || r.Cluster == rule.Split {
		f.Add("cluster", fmt.Sprintf("is %s, want exact: it is the only mode for a hotspot rule", r.Cluster))
	}
	f.Int("max_keys", r.MaxKeys, 1, maxMaxKeys)
	r.checkLimits(&f, "overrides", r.Overrides)
	r.checkOverrides(&f)
	if r.LimitBy != "" || len(r.Limits) > 0 {
		f.Param("limit_by", r.LimitBy)
		if len(r.Limits) == 0 {
			f.Add("limits", "is empty, want a limit for at least one value of "+r.LimitBy)
		}
		r.checkLimits(&f, "limits", r.Limits)
		checkRanges(&f, "limits", r.LimitBy, r.Limits)
	}
	return f.Of(rule.KindHotspot, r.ID())
}

// checkLimits does not quote the values, which can be secrets.
func (r Rule) checkLimits(f *field.Faults, field string, limits map[string]int) {
	if len(limits) > maxTiers {
		f.Add(field, fmt.Sprintf("has %d entries, want at most %d", len(limits), maxTiers))
		return
	}
	for _, limit := range slices.Compact(slices.Sorted(maps.Values(limits))) {
		f.Int(field, &limit, 0, int64(r.HighestLimit()))
	}
}

// Kind returns [rule.KindHotspot].
func (Rule) Kind() rule.Kind { return rule.KindHotspot }

// Params returns the params of the rule's key, and then any LimitBy and LimitFrom.
func (r Rule) Params() []string {
	params := append([]string{r.Param}, r.MoreParams...)
	if r.LimitBy != "" {
		params = append(params, r.LimitBy)
	}
	return append(params, flow.Rule{Spec: r.Spec}.Params()...)
}

// Values returns the Overrides and the Limits.
func (r Rule) Values() []rule.Values {
	return []rule.Values{{Field: "overrides", Param: r.Param, MoreParams: r.MoreParams, Limits: r.Overrides}, {Field: "limits", Param: r.LimitBy, Limits: r.Limits}}
}

// Describe says what a valid rule does, in one line.
func (r Rule) Describe() string {
	params := r.form().Params
	c := words.Clauses{flow.Rule{Scope: r.Scope, Spec: r.Spec}.DescribeFor(params...)}
	c.AddIf(r.IPv6Prefix != nil, "each IPv6 /%d is one address", field.Or(r.IPv6Prefix, 0))
	c.AddIf(r.LimitBy != "", "%s picks another limit for %s", words.Show(r.LimitBy), words.Count(len(r.Limits), "value"))
	c.AddIf(len(r.Overrides) > 0, "%s", words.Count(len(r.Overrides), "override"))
	c.AddIf(r.SkipMissing, "calls without %s are exempt", words.List(params, " or "))
	c.AddIf(r.MaxKeys != nil, "track up to %s", words.Count(field.Or(r.MaxKeys, 0), "key"))
	return c.Join("; ")
}
