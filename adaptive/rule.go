package adaptive

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

// DefaultTargetDelay is 20 ms, the TargetDelay of a rule that sets none.
const DefaultTargetDelay = shed.DefaultTargetDelay

// Bounds of a rule's Weights.
const (
	maxWeights = 100_000
	maxWeight  = 1_000_000
)

// Rule sheds calls while the process, or what a resource depends on, is
// overloaded. It is plain data, and needs only a Resource.
type Rule struct {
	rule.Scope
	// MaxCPU holds the process under this fraction of the CPU that it may use.
	MaxCPU *float64 `json:"max_cpu,omitempty"`
	// TargetDelay is the queue delay to allow. Shedding begins at about three times that.
	TargetDelay *time.Duration `json:"target_delay,omitempty"`
	// FairBy names a param whose values share each bottleneck fairly. Without it, and
	// for calls that lack the param, resources do. The values of "ip" are read as
	// addresses, and IPv6 is grouped by /64.
	FairBy string `json:"fair_by,omitempty"`
	// WeightBy names a param, whose value picks from Weights how many shares a value
	// of FairBy gets. An unknown one gets 1.
	WeightBy string         `json:"weight_by,omitempty"`
	Weights  map[string]int `json:"weights,omitempty"`
	// Refusal is the HTTP response to the calls that the rule refuses.
	Refusal *rule.Response `json:"refusal,omitempty"`
}

// ID returns the rule's identity.
func (r Rule) ID() string { return field.ID(r.Scope, rule.KindAdaptive) }

// Response returns the Refusal.
func (r Rule) Response() *rule.Response { return r.Refusal }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope)
	response.Check(&f, r.Refusal)
	f.Fraction("max_cpu", r.MaxCPU)
	f.Duration("target_delay", r.TargetDelay, time.Millisecond, time.Minute)
	if r.FairBy != "" {
		f.Param("fair_by", r.FairBy)
	}
	if r.WeightBy != "" || len(r.Weights) > 0 {
		r.checkWeights(&f)
	}
	return f.Of(rule.KindAdaptive, r.ID())
}

// checkWeights does not quote the values, which can be secrets.
func (r Rule) checkWeights(f *field.Faults) {
	if r.FairBy == "" {
		f.Add("fair_by", "is missing, want the param whose values the weights are for")
	}
	f.Param("weight_by", r.WeightBy)
	if len(r.Weights) == 0 || len(r.Weights) > maxWeights {
		f.Add("weights", fmt.Sprintf("has %d entries, want 1 to %d", len(r.Weights), maxWeights))
		return
	}
	for _, weight := range slices.Compact(slices.Sorted(maps.Values(r.Weights))) {
		f.Int("weights", &weight, 1, maxWeight)
	}
}

// Kind returns [rule.KindAdaptive].
func (Rule) Kind() rule.Kind { return rule.KindAdaptive }

// Params returns the rule's FairBy and WeightBy, as far as it has them.
func (r Rule) Params() []string {
	return slices.DeleteFunc([]string{r.FairBy, r.WeightBy}, func(param string) bool { return param == "" })
}

// Values returns the Weights.
func (r Rule) Values() []rule.Values {
	return []rule.Values{{Field: "weights", Param: r.WeightBy, Limits: r.Weights}}
}

// Describe says what a valid rule does, in one line.
func (r Rule) Describe() string {
	c := words.Clauses{"shed calls under overload, lowest priority first"}
	c.AddIf(r.FairBy != "", "share fairly by %s", words.Show(r.FairBy))
	c.AddIf(r.WeightBy != "", "%s picks a weight for %s", words.Show(r.WeightBy), words.Count(len(r.Weights), "value"))
	c.AddIf(r.TargetDelay != nil, "a queue of %s is allowed", words.Span(r.TargetDelay, 0))
	c.AddIf(r.MaxCPU != nil, "keep the CPU under %s", words.Percent(r.MaxCPU))
	return c.Join("; ")
}
