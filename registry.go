package weir

import (
	"slices"
	"strings"
	"time"

	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/rule"
)

// OverflowResource is the name under which a [Snapshot] counts the resources
// that are past the cap, and the access rules that matched a request's path but
// not its route.
const OverflowResource = "(other)"

const (
	defaultMaxResources = 10_000
	maxOverflowPlans    = 4096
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

// plansFor is planFor for an operator, to whom "/pay" means "POST /pay" too, as it
// does in a rule.
func (g *Guard) plansFor(name string) (plans []*plan) {
	if strings.HasPrefix(name, "/") {
		for _, method := range append(pattern.Methods(), "") {
			if _, tracked := g.byName.Load(method + name); tracked {
				plans = append(plans, g.planFor(method+name))
			}
		}
	}
	if len(plans) == 0 {
		return []*plan{g.planFor(name)}
	}
	return plans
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
	var buf [16]int
	rs := g.rules.Load()
	m := rs.match(buf[:], name)
	// Past the cap a flood of names must not queue for the lock.
	_, evicting := g.byName.Load(name)
	if m.named || evicting || g.unnamed.Load() < g.maxResources && len(name) <= rule.MaxNameLength {
		g.mu.Lock()
	} else if !g.mu.TryLock() {
		if p := rs.overflowPlan(m); p != nil {
			return p
		}
		g.mu.Lock()
	}
	defer g.mu.Unlock()
	if n, ok := g.byName.Load(name); ok {
		return n.plan.Load()
	}
	if current := g.rules.Load(); current != rs {
		rs, m = current, current.match(buf[:], name)
	}
	if !m.named && (len(name) > rule.MaxNameLength || !g.makeRoom(len(m.rules) > 0)) {
		return g.overflowPlan(rs, m)
	}
	now := g.clock.Now()
	n := g.newNode(strings.Clone(name))
	n.named = m.named
	n.touch(now)
	n.plan.Store(g.newPlan(n, rs.pick(m), now))
	if !n.named {
		g.unnamed.Add(1)
	}
	g.nodes = append(g.nodes, n)
	g.byName.Store(n.name(), n)
	return n.plan.Load()
}

func (m matches) hash() uint64 {
	h := uint64(len(m.rules))
	for _, i := range m.rules {
		h = (h<<7 | h>>57 + uint64(i)) * goldenRatio
	}
	return h
}

func (rs *ruleSet) overflowPlan(m matches) *plan {
	if p, ok := rs.overflow.Load(m.hash()); ok && rs.planned(p, m) {
		return p
	}
	return nil
}

// overflowPlan holds a resource to its rules on state that all those past the
// cap share. It needs g.mu.
func (g *Guard) overflowPlan(rs *ruleSet, m matches) *plan {
	if p := rs.overflowPlan(m); p != nil {
		return p
	}
	defs := rs.pick(m)
	p := g.newPlan(g.overflow, slices.DeleteFunc(slices.Clone(defs), func(d *definition) bool { return d.kind.NeedsOwnState }), g.clock.Now())
	p.defs = defs
	if rs.overflow.Size() >= maxOverflowPlans {
		rs.overflow.Clear()
	}
	rs.overflow.Store(m.hash(), p)
	return p
}

// makeRoom reports whether another resource fits. It needs g.mu.
func (g *Guard) makeRoom(hasRules bool) bool {
	if g.unnamed.Load() < g.maxResources {
		return true
	}
	now := g.clock.Now()
	for range min(evictionTries, len(g.nodes)) {
		g.evictAt = (g.evictAt + 1) % len(g.nodes)
		n := g.nodes[g.evictAt]
		if n.named {
			continue
		}
		quiet := idleForCounts
		if hasRules {
			quiet = idleForRules * int64(min(1, len(n.plan.Load().steps)))
		}
		if n.quietFor(now) >= quiet && g.evict(n, now) {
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
		return n.inFlight() > 0 || slices.ContainsFunc(p.steps, func(s step) bool { return !s.idle(now) })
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
	for i := range p.steps {
		unbind(&p.steps[i], n, n.passed.Load())
	}
	g.byName.Delete(n.name())
	g.unnamed.Add(-1)
	g.evictions++
	return true
}

func unbind(s *step, n *node, passed uint64) {
	s.def.live.retired.Add(s.decisions(passed))
	delete(s.def.live.bindings, n)
}

// rebind moves a resource to a new rule set. It needs g.mu.
func (g *Guard) rebind(n *node, rs *ruleSet, now int64) {
	var buf [16]int
	old, m := n.plan.Load(), rs.match(buf[:], n.name())
	if rs.planned(old, m) {
		return
	}
	if m.named != n.named {
		n.named = m.named
		if n.named {
			g.unnamed.Add(-1)
		} else {
			g.unnamed.Add(1)
		}
	}
	p, passed := g.newPlan(n, rs.pick(m), now), n.passed.Load()
	gone := make(map[*binding]*step, len(old.steps))
	for i := range old.steps {
		gone[old.steps[i].binding] = &old.steps[i]
	}
	for i := range p.steps {
		s := &p.steps[i]
		s.since = passed
		if gone[s.binding] != nil {
			s.passedBefore = gone[s.binding].decisions(passed).Passed
			delete(gone, s.binding)
		}
	}
	for _, s := range gone {
		unbind(s, n, passed)
	}
	n.plan.Store(p)
}
