package shed

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weir-go/weir/internal/abridge"
)

const (
	// generationFlows bounds each of a flowTable's four maps.
	generationFlows = 8192
	// A tenant is a stranger until it has made strangerVisits calls, or comes back after strangerTime.
	strangerVisits = 3
	strangerTime   = time.Second
	// costCalls is the number of calls that a flow's costliness is averaged over.
	costCalls = 16
	// mostCostliness bounds it, both ways.
	mostCostliness = 100
)

// flow is a resource or a tenant, at one bottleneck.
type flow struct {
	// demand and usage are the work offered and admitted, over the flow's weight, as of age.
	demand, usage, age float64
	// cost is how much more work its calls take than is usual for their resources, as a share.
	cost   float64
	first  int64
	visits int32
	costed int32
}

func (f *flow) decay(age float64) {
	keep := math.Exp(f.age - age)
	f.demand, f.usage, f.age = f.demand*keep, f.usage*keep, age
}

func (f *flow) stranger(now int64) bool {
	return f.visits <= strangerVisits && now-f.first < int64(strangerTime)
}

func (f *flow) costliness() float64 { return clamp(1+f.cost, 1.0/mostCostliness, mostCostliness) }

func (f *flow) learnCost(usual, actual float64) {
	// The usual work counts as some calls, so that one slow call proves little.
	const priorCalls = 3
	f.costed = min(f.costed+1, costCalls)
	f.cost += (min(actual/usual, mostCostliness) - 1 - f.cost) / float64(f.costed+priorCalls)
}

// generations is a map that forgets the keys that have gone longest unused, half
// of them at a time. The zero value is empty.
type generations struct{ young, old map[uint64]*flow }

func (g *generations) get(key uint64) *flow {
	if f := g.young[key]; f != nil {
		return f
	}
	f := g.old[key]
	if f != nil {
		g.put(key, f)
	}
	return f
}

func (g *generations) put(key uint64, f *flow) {
	if g.young == nil || len(g.young) >= generationFlows {
		g.young, g.old = map[uint64]*flow{}, g.young
	}
	g.young[key] = f
}

// flowTable is a segmented LRU cache: flows that were seen once cannot push out
// those that have come back. It takes at most 3 MB. The zero value is empty.
type flowTable struct {
	probation, protected generations
	// added counts the flows that have been new.
	added int
}

func (t *flowTable) visit(key uint64, now int64) *flow {
	f := t.protected.get(key)
	if f == nil {
		f = t.admit(key, now)
	}
	f.visits = min(f.visits+1, strangerVisits+1)
	return f
}

func (t *flowTable) admit(key uint64, now int64) *flow {
	f := t.probation.get(key)
	switch {
	case f == nil:
		f = &flow{first: now}
		t.probation.put(key, f)
		t.added++
	case !f.stranger(now):
		t.protected.put(key, f)
	}
	return f
}

func (t *flowTable) find(key uint64) *flow {
	return cmp.Or(t.protected.young[key], t.protected.old[key], t.probation.young[key], t.probation.old[key])
}

const (
	// reportedFlows is how many of the flows that are shed a report names.
	reportedFlows = 8
	// reportHorizon is the span, in seconds, over which their refusals are counted.
	reportHorizon = 2
)

// topShed finds the flows that are refused most, by the Misra-Gries summary. The
// zero value is empty.
type topShed struct {
	flows [reportedFlows]Share // Refusals holds a decayed count
	total float64
}

func (t *topShed) add(f Share) {
	t.total++
	if len(f.Name) > abridge.Length {
		f.Name = abridge.Text(f.Name)
	}
	least := &t.flows[0]
	for i := range t.flows {
		held := &t.flows[i]
		if held.Name == f.Name && held.Tenant == f.Tenant {
			held.Refusals++
			return
		}
		if held.Refusals < least.Refusals {
			least = held
		}
	}
	if least.Refusals < 1 {
		// The name is copied, as it may be part of a request that is far larger.
		*least = Share{Name: abridge.Text(f.Name), Tenant: f.Tenant, Refusals: 1}
		return
	}
	for i := range t.flows {
		t.flows[i].Refusals--
	}
}

func (t *topShed) fade(elapsed float64) {
	keep := math.Exp(-elapsed / reportHorizon)
	t.total *= keep
	for i := range t.flows {
		t.flows[i].Refusals *= keep
	}
}

// report lists the flows with the most refusals first.
func (t *topShed) report() []Share {
	const leastShare = 0.01
	var flows []Share
	for _, f := range t.flows {
		f.Refusals /= max(t.total, math.SmallestNonzeroFloat64)
		if f.Refusals >= leastShare {
			flows = append(flows, f)
		}
	}
	slices.SortFunc(flows, func(a, b Share) int { return cmp.Compare(b.Refusals, a.Refusals) })
	return flows
}
