package hotspot

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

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
	// read as addresses, and IPv6 is grouped by /64.
	Param string `json:"param"`
	flow.Spec
	// Overrides gives some values a limit of their own. It wins over Limits.
	Overrides map[string]int `json:"overrides,omitempty"`
	// LimitBy names a second param, whose value picks a limit from Limits. An
	// unknown one gets the base limit.
	LimitBy string         `json:"limit_by,omitempty"`
	Limits  map[string]int `json:"limits,omitempty"`
	// MaxKeys bounds the keys that are tracked, over all matching resources.
	MaxKeys *int `json:"max_keys,omitempty"`
	// SkipMissing exempts calls whose param is missing or empty. Otherwise they
	// all share one key.
	SkipMissing bool `json:"skip_missing,omitempty"`
	// Refusal is the HTTP response to the calls that the rule refuses.
	Refusal *rule.Response `json:"refusal,omitempty"`
}

// ID returns the rule's identity, such as "hotspot:checkout:user:token-bucket:1m".
func (r Rule) ID() string {
	return field.ID(r.Scope, rule.KindHotspot, r.Param, compile.Shape(r.Spec))
}

// Response returns the Refusal.
func (r Rule) Response() *rule.Response { return r.Refusal }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope, r.Params()...)
	response.Check(&f, r.Refusal)
	f.Param("param", r.Param)
	f = append(f, r.Spec.Validate()...)
	if r.Cluster == rule.Leased || r.Cluster == rule.Split {
		f.Add("cluster", fmt.Sprintf("is %s, want exact: it is the only mode for a hotspot rule", r.Cluster))
	}
	f.Int("max_keys", r.MaxKeys, 1, maxMaxKeys)
	r.checkLimits(&f, "overrides", r.Overrides)
	r.checkAddresses(&f)
	if r.LimitBy != "" || len(r.Limits) > 0 {
		f.Param("limit_by", r.LimitBy)
		if len(r.Limits) == 0 {
			f.Add("limits", "is empty, want a limit for at least one value of "+r.LimitBy)
		}
		r.checkLimits(&f, "limits", r.Limits)
		r.checkLimitAddresses(&f)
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

// checkLimitAddresses refuses what no address would match, as Limits is looked up by text.
func (r Rule) checkLimitAddresses(f *field.Faults) {
	if r.LimitBy != keytable.AddressParam {
		return
	}
	for _, value := range slices.Sorted(maps.Keys(r.Limits)) {
		addr, isAddress := rule.ParseIP(value)
		if !isAddress {
			f.Add("limits", fmt.Sprintf("has %.60q, want a single address: limit_by does not match ranges", value))
		} else if addr.String() != value {
			f.Add("limits", fmt.Sprintf("has %.60q, want it spelled %s", value, addr))
		}
	}
}

func (r Rule) checkAddresses(f *field.Faults) {
	if r.Param != keytable.AddressParam {
		return
	}
	limits := make(map[string]int)
	for _, value := range slices.Sorted(maps.Keys(r.Overrides)) {
		key := keytable.Group(r.Param, value)
		if prefix, err := netip.ParsePrefix(value); err == nil && keytable.Group(r.Param, prefix.Addr().String()) != value {
			f.Add("overrides", fmt.Sprintf("has the range %s, want an address: a key is one IPv4 address or one IPv6 /64", value))
		}
		if strings.Contains(value, "*") {
			f.Add("overrides", fmt.Sprintf("has %.60q, want an address: a key has no wildcards", value))
		}
		if other, seen := limits[key]; seen && other != r.Overrides[value] {
			f.Add("overrides", fmt.Sprintf("has two limits for %s, want one: its addresses share a key", key))
		}
		limits[key] = r.Overrides[value]
	}
}

// Kind returns [rule.KindHotspot].
func (Rule) Kind() rule.Kind { return rule.KindHotspot }

// Params returns the rule's Param, and its LimitBy if it has one.
func (r Rule) Params() []string {
	if r.LimitBy == "" {
		return []string{r.Param}
	}
	return []string{r.Param, r.LimitBy}
}

// Values returns the Overrides and the Limits.
func (r Rule) Values() []rule.Values {
	return []rule.Values{{Field: "overrides", Param: r.Param, Limits: r.Overrides}, {Field: "limits", Param: r.LimitBy, Limits: r.Limits}}
}

// Describe says what a valid rule does, in one line.
func (r Rule) Describe() string {
	param := words.Show(r.Param)
	c := words.Clauses{flow.Rule{Scope: r.Scope, Spec: r.Spec}.DescribeFor(r.Param)}
	c.AddIf(r.LimitBy != "", "%s picks another limit for %s", words.Show(r.LimitBy), words.Count(len(r.Limits), "value"))
	c.AddIf(len(r.Overrides) > 0, "%s", words.Count(len(r.Overrides), "override"))
	c.AddIf(r.SkipMissing, "calls without %s are exempt", param)
	c.AddIf(r.MaxKeys != nil, "track up to %s", words.Count(field.Or(r.MaxKeys, 0), "key"))
	return c.Join("; ")
}
