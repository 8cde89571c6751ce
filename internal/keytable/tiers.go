package keytable

import (
	"maps"
	"slices"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
)

// A tier is one of a rule's limits. Tier 0 is the base limit.
type tier uint32

// tiers is every limit of a rule. It is immutable.
type tiers struct {
	meters        []*meter.Meter
	overrides     map[uint64]tier // by the hash of the value
	plans         map[string]tier
	ranges        Ranges[tier]
	since         int64
	spec          flow.Spec
	highestPassed int
	// several says that not every key has the base limit.
	several bool
}

// newTiers gives each plan and override a tier of its own, so that a change of
// rules can tell which new limit a key is under. Equal limits share a meter.
func newTiers(r Rule, base *meter.Meter, hash func(string) uint64, now int64) *tiers {
	t := &tiers{overrides: map[uint64]tier{}, plans: map[string]tier{}, since: now, spec: r.Spec, highestPassed: HighestPassed(r.Spec)}
	byLimit := map[int]*meter.Meter{r.Limit: base}
	add := func(limit int) tier {
		if byLimit[limit] == nil {
			byLimit[limit] = new(compile.WithLimit(base, &r.Spec, limit))
		}
		t.meters = append(t.meters, byLimit[limit])
		return tier(len(t.meters) - 1)
	}
	add(r.Limit)
	for _, plan := range slices.Sorted(maps.Keys(r.Limits)) {
		t.plans[plan] = add(r.Limits[plan])
	}
	for value, limit := range r.Overrides {
		t.overrides[hash(value)] = add(limit)
	}
	t.ranges = RangesOf(r, func(text string) tier { return t.overrides[hash(text)] }, func(text string) tier { return t.plans[text] })
	t.several = len(t.meters) > 1 || r.LimitFrom != ""
	return t
}

func (t *tiers) of(k *Key) tier {
	if !t.several {
		return 0
	}
	return t.lookUp(k)
}

func (t *tiers) lookUp(k *Key) tier {
	if len(t.overrides) > 0 {
		if i, ok := t.override(k); ok {
			return i
		}
	}
	if _, ok := k.Passed.UpTo(t.highestPassed); ok {
		return passedTier
	}
	i, ok := t.plans[k.Plan]
	if !ok && t.ranges.Any() {
		i, _ = t.ranges.Plan(k.Plan)
	}
	return i
}

func (t *tiers) override(k *Key) (i tier, ok bool) {
	i, ok = t.overrides[k.valueHash]
	if !ok && t.ranges.Any() {
		return t.ranges.Override(k.Value)
	}
	return i, ok
}

func (t *tiers) isOverride(i tier) bool { return i != passedTier && int(i) > len(t.plans) }

// mapTo returns, for each tier of t, the tier of next that takes its keys.
func (t *tiers) mapTo(next *tiers) []tier {
	moved := make([]tier, len(t.meters))
	for plan, i := range t.plans {
		moved[i] = next.plans[plan]
	}
	for hash, i := range t.overrides {
		moved[i] = next.overrides[hash]
	}
	return moved
}
