package weir

import (
	"slices"
	"strings"
	"time"

	"github.com/weir-go/weir/rule"
)

// OverflowResource is the name under which a [Snapshot] counts the resources
// that are past the cap.
const OverflowResource = "(other)"

const (
	defaultMaxResources = 10_000
	// A rule set caches so many plans, and one more for each rule and each resource.
	minCachedPlans = 4096
	// A new name looks at this many resources for an idle one.
	evictionTries = 8
	// A resource makes room after this long without a call: soon for a name
	// that has rules to enforce, and late for one that would only be counted.
	idleForRules  = int64(time.Second)
	idleForCounts = int64(time.Minute)
)

// planFor returns the plan of a resource, and tracks the resource if it can.
func (g *Guard) planFor(name string) *plan {
	n, _ := g.byName.Load(name)
	if p := n.current(); p != nil {
		return p
	}
	return g.resolve(name)
}

// recentNodes is a core's cache of the resources that it has met. A hit costs a
// fifth of a look-up in the guard's map.
type recentNodes [32]struct {
	name string // the caller's, which tends to compare by its address alone
	node *node
}

func (r *recentNodes) planFor(g *Guard, name string) *plan {
	i := len(name)
	if i > 0 {
		i += int(name[i-1]) + 5*int(name[i/2])
	}
	place := &r[uint(i)%uint(len(r))]
	if place.name == name {
		if p := place.node.current(); p != nil {
			return p
		}
	}
	n, _ := g.byName.Load(name)
	if p := n.current(); p != nil {
		place.name, place.node = name, n
		return p
	}
	return g.resolve(name)
}

func (g *Guard) resolve(name string) *plan {
	rs := g.rules.Load()
	var buf [usualRules]member
	m := rs.matchInto(buf[:0], name)
	// Past the cap a flood of names must not queue for the lock.
	_, evicting := g.byName.Load(name)
	if m.named || evicting || g.unnamed.Load() < g.maxResources && len(name) <= rule.MaxNameLength {
		g.mu.Lock()
	} else if !g.mu.TryLock() {
		if p := rs.cachedPlan(g.overflow, m.members, false); p != nil {
			return p
		}
		g.mu.Lock()
	}
	p := g.track(name, rs, m)
	if p.node == g.overflow && len(name) <= rule.MaxNameLength {
		g.warnOfResourceCap()
	}
	return p
}

// track gives a resource a node if there is room. It needs g.mu, and unlocks it.
func (g *Guard) track(name string, rs *ruleSet, m matches) *plan {
	defer g.mu.Unlock()
	if n, ok := g.byName.Load(name); ok {
		return n.plan.Load()
	}
	if current := g.rules.Load(); current != rs {
		rs, m = current, current.match(name)
	}
	if !m.named && (len(name) > rule.MaxNameLength || !g.makeRoom(len(m.members) > 0)) {
		if p := rs.cachedPlan(g.overflow, m.members, false); p != nil {
			return p
		}
		return g.cachePlan(rs, g.overflow, m.members, false)
	}
	now := g.clock.Now()
	n := g.newNode(strings.Clone(name))
	n.named = m.named
	n.touch(now)
	n.plan.Store(g.ownPlan(n, rs, m, now))
	if !n.named {
		g.unnamed.Add(1)
	}
	g.nodes = append(g.nodes, n)
	g.byName.Store(n.name(), n)
	return n.plan.Load()
}

func (g *Guard) warnOfResourceCap() {
	g.Warn(Warning{
		Code:    warnResourceCap,
		Problem: "the guard is at its cap on resources, so new ones keep their limits but are counted together as " + OverflowResource,
		Fix:     "name routes and not paths, put a caller's id in a param and not in the name, or raise WithMaxResources",
	})
}

func (g *Guard) isEvicted(n *node) bool { return n.plan.Load() == nil && n != g.overflow }

// makeRoom reports whether another resource fits. It needs g.mu.
func (g *Guard) makeRoom(hasRules bool) bool {
	if g.unnamed.Load() < g.maxResources {
		return true
	}
	now := g.clock.Now()
	for range min(evictionTries, len(g.nodes)) {
		g.evictAt = (g.evictAt + 1) % len(g.nodes)
		n := g.nodes[g.evictAt]
		quiet := idleForCounts
		if hasRules {
			quiet = idleForRules * int64(min(1, len(n.plan.Load().steps)))
		}
		if n.quietFor(now) >= quiet && !n.named && g.evict(n, now) {
			last := len(g.nodes) - 1
			g.nodes[g.evictAt], g.nodes[last] = g.nodes[last], nil
			g.nodes = g.nodes[:last]
			return true
		}
	}
	return false
}

// trim evicts idle resources down to the cap, which those that rules no longer
// name can pass. It needs g.mu.
func (g *Guard) trim(now int64) {
	g.nodes = slices.DeleteFunc(g.nodes, func(n *node) bool {
		return !n.named && g.unnamed.Load() > g.maxResources && g.evict(n, now)
	})
}

func (g *Guard) evict(n *node, now int64) bool {
	p := n.plan.Load()
	busy := func() bool {
		return n.inFlight() > 0 || n.pauses.Any() ||
			slices.ContainsFunc(n.bindings, func(b *binding) bool { return !b.idle(n, now) })
	}
	if busy() {
		return false
	}
	// A call looks at the plan again after it is charged. So either it sees nil
	// and starts over, or its charge is seen here.
	n.plan.Store(nil)
	if busy() {
		n.plan.Store(p)
		return false
	}
	n.carryOver(p)
	n.unbind(now, func(*binding) bool { return true })
	g.byName.Delete(n.name())
	g.unnamed.Add(-1)
	g.evictions++
	return true
}

// rebind moves a resource to a new rule set. It needs g.mu.
func (g *Guard) rebind(n *node, rs *ruleSet, now int64) {
	old, m := n.plan.Load(), rs.match(n.name())
	if !rs.planned(old, m.members) {
		g.setNamed(n, m.named)
		n.carryOver(old)
		for i := range old.steps {
			old.steps[i].byName, old.steps[i].pattern = false, "" // unless the new plan binds it again
		}
		n.plan.Store(g.ownPlan(n, rs, m, now))
	}
	n.unbindStale(rs, now)
}

func (g *Guard) setNamed(n *node, named bool) {
	switch {
	case named && !n.named:
		g.unnamed.Add(-1)
	case !named && n.named:
		g.unnamed.Add(1)
	}
	n.named = named
}
