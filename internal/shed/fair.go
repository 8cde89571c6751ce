package shed

import (
	"math"

	"github.com/weir-go/weir/rule"
)

// standing is a call's claim on a full bottleneck. Calls at 0 get exactly the
// capacity, and each bottleneck gives more room the higher the standing.
type standing = float64

const (
	// outranked calls have a lower priority than those that fill the bottleneck.
	outranked standing = -0.3
	// A flow that wants more than its fair share stands between overserved and
	// underserved, by how much of the share it has had.
	overserved  standing = -0.15
	underserved standing = 0.35
	// A flow that wants less stands between modest and idle.
	modest standing = 0.6
	idle   standing = 1
	// privileged calls have a higher priority than those that fill the bottleneck.
	privileged standing = 1.5
)

const (
	// levels holds each priority twice: a nested call ranks just above the calls of
	// its priority, because refusing it wastes the work of the outer one.
	levels = 2 * (int(rule.Critical-rule.Low) + 1)
	// levelHorizon is the least span, in seconds, over which the levels' demands are compared.
	levelHorizon = 0.25
	// fullShare of the capacity is enough for a level to count as filling it.
	fullShare = 0.9

	// Usage is forgotten at the pace that keeps a fair share near shareCalls
	// calls, within these spans in seconds. Fewer would be mostly chance.
	shareCalls   = 16
	leastHorizon = 0.5
	mostHorizon  = 30
	horizonGain  = 4
	// chanceMargin is how many standard deviations of a Poisson count a flow's
	// demand may pass the fair share by, before it counts as wanting more.
	chanceMargin = 2
	// firstCalls are modest however small the share.
	firstCalls = 3
	// shareRefusals is the number of refusals that the fair share is averaged over.
	shareRefusals = 32

	// The first firstFlows have a share each. After those, strangers together keep the
	// standing of a modest flow for strangerShare of the capacity.
	firstFlows    = 256
	strangerShare = 0.25
)

// levelOf numbers the priorities from 0. Unknown ones count as the nearest.
func levelOf(p rule.Priority, nested bool) int {
	level := 2 * int(min(max(p, rule.Low), rule.Critical)-rule.Low)
	if nested {
		level++
	}
	return level
}

// claim is a call as the arbiter sees it.
type claim struct {
	now   int64
	level int
	// key identifies the flow, and name is what reports call it.
	key    uint64
	name   string
	tenant bool
	// scout is whether its resource is owed one call whatever the limit.
	scout  bool
	weight float64
	// work is what calls to the resource cost the bottleneck, in any one unit.
	work float64
}

// arbiter decides who goes at one bottleneck: strictly by priority, and within the
// priority that fills it by weighted max-min fairness. As in approximate fair
// dropping, it holds each flow's recent demand against an estimate of the fair
// share, and queues nothing. The zero value is ready. It is not safe for
// concurrent use.
type arbiter struct {
	// wanted is each level's recent demand, and supply what the bottleneck served in that time.
	wanted [levels]float64
	supply float64
	// marginal is the level at which the capacity runs out.
	marginal int

	flows flowTable
	// tenants is whether any flow is a tenant.
	tenants bool
	// age grows by 1 in each horizon. The sums below are decayed by it, as are the flows'.
	age float64
	// served and calls are what the bottleneck has finished.
	served, calls float64
	// weights estimates the sum of the weights of the active flows, and strangerWeights that of the strangers.
	weights, strangerWeights float64
	// refusedUsage is the mean usage of the flows that are refused. They are the
	// ones that want more, so under max-min fairness it is the fair share.
	refusedUsage float64
	refusals     float64
	strangers    flow
	shed         topShed
}

// advance takes in what the bottleneck finished in some seconds.
func (a *arbiter) advance(elapsed, work, calls float64) {
	shortfall := shareCalls * a.meanWork() / max(a.share(), math.SmallestNonzeroFloat64)
	horizon := clamp(leastHorizon*math.Pow(shortfall, horizonGain), leastHorizon, mostHorizon)
	keep := math.Exp(-elapsed / horizon)
	a.age += elapsed / horizon
	a.served, a.calls = a.served*keep+work, a.calls*keep+calls
	a.weights *= keep
	a.strangerWeights *= keep
	a.refusedUsage *= keep
	a.shed.fade(elapsed)

	if a.supply > shareCalls*a.meanWork() {
		keep = math.Exp(-elapsed / levelHorizon)
	}
	a.supply = a.supply*keep + work
	var above float64
	for level := levels - 1; level >= 0; level-- {
		a.wanted[level] *= keep
		if (above < fullShare*a.supply || above < shareCalls*a.meanWork()) && a.wanted[level] > a.meanWork()/2 {
			a.marginal = level
		}
		above += a.wanted[level]
	}
}

func (a *arbiter) meanWork() float64 { return a.served / max(1, a.calls) }

// share is the fair share of a flow of weight 1. An equal split is the least that it can be.
func (a *arbiter) share() float64 {
	weights := a.weights
	if a.flows.added <= firstFlows {
		weights += a.strangerWeights
	}
	return max(a.refusedUsage, a.served/max(1, weights))
}

// verdict is a claim that has been ranked, and is yet to be settled.
type verdict struct {
	standing standing
	flow     *flow
	work     float64
	// stranger is a tenant that has hardly been seen, and anonymous a call with no tenant among calls that have one.
	stranger, anonymous bool
}

// rank records a call's demand, and returns its standing.
func (a *arbiter) rank(c *claim) verdict {
	f := a.flows.visit(c.key, c.now)
	f.decay(a.age)
	v := verdict{flow: f, work: c.work * f.costliness(), stranger: c.tenant && f.stranger(c.now) && a.flows.added > firstFlows}
	a.tenants = a.tenants || c.tenant
	v.anonymous = a.tenants && !c.tenant
	work := v.work / c.weight
	f.demand += work
	a.wanted[c.level] += v.work
	if c.tenant && f.stranger(c.now) {
		a.strangerWeights += c.weight * work / f.demand
	} else {
		a.weights += c.weight * work / f.demand
	}
	if a.calls == 0 && (a.wanted[a.marginal] == 0 || c.level < a.marginal) {
		a.marginal = c.level
	}
	switch {
	case c.level > a.marginal:
		v.standing = privileged
	case c.level < a.marginal:
		v.standing = outranked
	case v.stranger:
		v.standing = a.strangerStanding()
	case v.anonymous:
		v.standing = max(a.strangerStanding(), a.flowStanding(f, work))
	default:
		v.standing = a.flowStanding(f, work)
	}
	return v
}

func (a *arbiter) flowStanding(f *flow, work float64) standing {
	share := a.share()
	allowed := max(firstCalls*work, share+work+chanceMargin*math.Sqrt(share*work))
	if f.demand <= allowed && f.demand <= max(firstCalls*work, a.served/2) {
		return idle - (idle-modest)*(f.demand-work)/allowed
	}
	if a.refusals == 0 {
		// The fair share is not known yet.
		return 0
	}
	return clamp(1-(f.usage+work)/(share+work), overserved, underserved)
}

// strangerStanding treats the values that have hardly been seen as one flow, so
// that a flood of them cannot claim a share each.
func (a *arbiter) strangerStanding() standing {
	a.strangers.decay(a.age)
	if a.strangers.usage < max(strangerShare*a.served, a.share()) {
		return modest
	}
	return overserved
}

// settle records what became of a call.
func (a *arbiter) settle(c *claim, v verdict, admitted bool) {
	switch {
	case admitted:
		v.flow.usage += v.work / c.weight
		if v.stranger || v.anonymous {
			a.strangers.usage += v.work
		}
		return
	case v.stranger:
		a.shed.add(Share{Tenant: true})
		return
	case c.level == a.marginal && v.standing <= underserved:
		a.refusals = min(a.refusals+1, shareRefusals)
		a.refusedUsage += (v.flow.usage - a.refusedUsage) / a.refusals
	}
	a.shed.add(Share{Name: c.name, Tenant: c.tenant})
}

// charge counts work that a flow had in flight before there was a limit.
func (a *arbiter) charge(key uint64, now int64, work float64) {
	f := a.flows.visit(key, now)
	f.decay(a.age)
	f.demand += work
	a.weights++
}

// correct learns how a tenant's call compared with its resource's usual work.
func (a *arbiter) correct(key uint64, usual, actual float64) {
	if f := a.flows.find(key); f != nil {
		f.learnCost(usual, actual)
	}
}
