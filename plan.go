package weir

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/weir-go/weir/internal/check"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/limit"
)

// member is one rule in a plan, and how a call comes by its state and its params.
type member struct {
	rule    int32 // its position in the rule set
	keying  keying
	ownPath bool // the request gives values to the wildcards of the rule's pattern
}

// keying says what a rule that has several states goes by.
type keying uint8

const (
	byResource keying = iota
	byPattern         // the rule's own, for a request whose route does not name it
	byPath            // the request's method and path
)

// step is one version of one rule in a plan, with its state and its counts.
type step struct {
	check check.Check // nil for a limit
	limit limit.Bound

	shadow   bool
	joins    bool // its key has several params, which keyNames gives
	ownNames bool // it finds its params under the rule's ownParams
	// borrows says that each call finds its own state, by keying. The step has the one
	// that stands in when the rule has no room for more.
	borrows bool
	keying  keying
	ownPath bool // as for its member
	param   string
	pickers

	*binding
	def   *definition
	quota *quotaSource
	watch *paramWatch // of param
}

// plan is the way of a call through the rules that it meets. It is immutable. A
// tracked resource has one of its own, for the rules that cover its name. A request
// whose path makes a difference has another, and so has a resource past the cap.
type plan struct {
	// What the fast path reads comes first.
	node              *node
	mayWait, hasSlots bool
	hasBreaker        bool
	runsUserCode      bool // a check or a hook, which may panic
	watchesKeys       bool // an operator has acted on a key of one of its rules
	isOwn, borrows    bool
	has               attemptRules
	conditionals      *conditionals // nil if no rule has a When or an Unless
	fast              fastPath
	checks            []step

	limits []step // the enforced rates, the enforced slots, and the shadow rules

	retries       retryRules
	borrowsLimits bool
	checksAddress bool
	preflight     bool // it is for a CORS preflight
	hasOwnParams  bool
	gathers       int32    // how many of params, from the first, more than conditions read
	params        []string // all that its rules read
	watched       []watchedParam
	steps         []step        // all the above, then the disabled
	defs          []*definition // in the order of the rule set

	members []member // of a plan that is no resource's own
}

// stage places a rule in a plan.
type stage int

const (
	stageCheck stage = iota
	stageRate
	stageSlot
	stageShadow
	stageDisabled
)

func (d *definition) stage() stage {
	switch {
	case d.Disabled:
		return stageDisabled
	case d.limit == nil:
		return stageCheck
	case d.Shadow:
		return stageShadow
	case d.holdsSlot():
		return stageSlot
	}
	return stageRate
}

// rank orders the rules of one stage. Checks go by their kind. Limits go from narrow
// to wide, so that a call waits for its own key before it queues with others.
func (d *definition) rank() (n int) {
	const (
		shared = 1 << iota
		unkeyed
	)
	if d.limit == nil {
		return d.kind.Order
	}
	if d.param == "" {
		n += unkeyed
	}
	if d.limit.Shared {
		n += shared
	}
	return n
}

// ownPlan binds the rules that cover a resource's name. It needs g.mu.
func (g *Guard) ownPlan(n *node, rs *ruleSet, m matches, now int64) *plan {
	p := &plan{node: n, isOwn: true}
	g.fill(p, rs, m.members, now)
	for i := range p.steps {
		p.steps[i].byName = true
	}
	return p
}

// planOf returns the plan of a call that is counted where home is. It returns nil if
// the rules have changed or the resource was evicted.
func (g *Guard) planOf(rs *ruleSet, home *plan, members []member, preflight bool) *plan {
	if !preflight && rs.planned(home, members) {
		return home
	}
	n := home.node
	if p := rs.cachedPlan(n, members, preflight); p != nil {
		return p
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.rules.Load() != rs || g.isEvicted(n) {
		return nil
	}
	return g.cachePlan(rs, n, members, preflight)
}

func hashPlan(n *node, members []member, preflight bool) uint64 {
	const rotation = 7
	h := n.id << 1
	if preflight {
		h++
	}
	for _, m := range members {
		word := uint64(m.rule)<<3 | uint64(m.keying)<<1
		if m.ownPath {
			word++
		}
		h = bits.RotateLeft64(h*goldenRatio, rotation) + word
	}
	return h
}

func (rs *ruleSet) cachedPlan(n *node, members []member, preflight bool) *plan {
	p, ok := rs.plans.Load(hashPlan(n, members, preflight))
	if ok && p.node == n && p.preflight == preflight && slices.Equal(p.members, members) {
		return p
	}
	return nil
}

// cachePlan needs g.mu, and the current rule set.
func (g *Guard) cachePlan(rs *ruleSet, n *node, members []member, preflight bool) *plan {
	p := &plan{node: n, members: slices.Clone(members), preflight: preflight}
	g.fill(p, rs, members, g.clock.Now())
	// A plan holds nothing that is lost with it.
	if rs.plans.Size() >= minCachedPlans+len(rs.defs)+len(g.nodes) {
		rs.plans.Clear()
	}
	rs.plans.Store(hashPlan(n, members, preflight), p)
	return p
}

// fill gives a plan its steps. It needs g.mu.
func (g *Guard) fill(p *plan, rs *ruleSet, members []member, now int64) {
	p.runsUserCode = len(g.hooks) > 0
	p.defs, p.steps = make([]*definition, len(members)), make([]step, len(members))
	for i, m := range members {
		d := rs.defs[m.rule]
		s := g.newStep(d, p.node, m.keying, now)
		s.ownPath = m.ownPath
		if !d.Disabled {
			p.addParams(&s, m)
			p.hasBreaker = p.hasBreaker || d.reason == ReasonBreaker
			p.runsUserCode = p.runsUserCode || d.reason == ReasonCheck
			p.borrows = p.borrows || s.borrows
			p.borrowsLimits = p.borrowsLimits || s.borrows && d.limit != nil
			p.watchesKeys = p.watchesKeys || len(d.keys) > 0
		}
		p.mayWait = p.mayWait || s.limit.MaxWait > 0 && !s.shadow && !d.Disabled
		p.hasSlots = p.hasSlots || s.limit.Slots
		p.defs[i], p.steps[i] = d, s
	}
	slices.SortStableFunc(p.steps, func(a, b step) int {
		return cmp.Or(cmp.Compare(a.def.stage(), b.def.stage()), cmp.Compare(a.def.rank(), b.def.rank()))
	})
	p.conditionals = p.findConditionals()
	p.index()
}

// index works out what follows from a plan's steps, which are in their order.
func (p *plan) index() {
	checks := 0
	for checks < len(p.steps) && p.steps[checks].def.stage() == stageCheck {
		checks++
	}
	enabled := len(p.steps)
	for enabled > checks && p.steps[enabled-1].def.Disabled {
		enabled--
	}
	p.checks, p.limits = p.steps[:checks], p.steps[checks:enabled]
	p.fast = p.findFastPath()
	p.findAttemptRules()
}

// addParams lists what a step reads, and under which names.
func (p *plan) addParams(s *step, m member) {
	d := s.def
	want := func(name string) {
		if !slices.Contains(p.params, name) {
			p.params = append(p.params, name)
		}
	}
	gather := func(name string) {
		want(name)
		if i := slices.Index(p.params, name); i >= int(p.gathers) {
			p.params[i], p.params[p.gathers] = p.params[p.gathers], name
			p.gathers++
		}
	}
	for i, name := range d.reads {
		if !m.ownPath || d.wildcards[i] == "" {
			want(name)
		}
	}
	p.checksAddress = p.checksAddress || d.checksAddress()
	own := m.ownPath || p.preflight && d.keysPreflights()
	if own {
		p.hasOwnParams, s.param = true, d.ownParam(s.param)
		s.pickers = pickers{d.ownParam(s.limitBy), d.ownParam(s.limitFrom)}
	}
	s.joins, s.ownNames = d.form.Joins(), own
	if own && p.preflight {
		gather(keytable.AddressParam)
	}
	for i, name := range d.params {
		if !m.ownPath || d.wildcards[i] == "" {
			gather(name)
		}
		if own {
			name = d.ownParams[i]
		}
		if !p.preflight {
			p.watched = append(p.watched, watchedParam{&d.watches[i], name})
		}
	}
}

// newStep binds a rule to a resource, and finds the state that it has there. It
// needs g.mu.
func (g *Guard) newStep(d *definition, n *node, by keying, now int64) step {
	s := step{binding: n.bind(d), def: d, shadow: d.Shadow, param: d.param, keying: by}
	key := n.name()
	switch {
	case !d.keepsState():
		key = ""
	case by == byPattern:
		key = d.Resource
	case by == byPath || n == g.overflow:
		s.borrows = d.limit != nil || d.kind.NeedsOwnState
	}
	if s.borrows && d.limit == nil {
		s.check = check.Pass{}
		return s
	}
	if d.limit != nil {
		s.limit, s.pickers = limit.Bind(d.limit), d.pickers()
		s.limit.Lifted = &d.live.lifted
	}
	s.use(s.state(key, now))
	if d.limit != nil && d.param != "" {
		s.watch = &d.watches[0]
	}
	return s
}

func (s *step) use(st *state) {
	if st.limiter == nil {
		s.check = *st.check.Load()
		return
	}
	s.limit.Use(st.limiter)
	s.quota = &st.quota
}
