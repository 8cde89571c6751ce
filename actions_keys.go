package weir

import (
	"strings"

	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/observe"
)

// hasKeys reports whether the rule decides by the value of its first param.
func (d *definition) hasKeys() bool {
	return d.param != "" && (d.reason == ReasonHotspot || d.reason == ReasonAccess || d.reason == ReasonCheck)
}

// watchKeys holds a call to the actions on its keys.
func (c *call) watchKeys(opts []CallOption) error {
	if !c.plan.watchesKeys {
		return nil
	}
	for i := range c.plan.steps {
		s := &c.plan.steps[i]
		if len(s.def.keys) == 0 {
			continue
		}
		for _, value := range s.keyOption(opts).all() {
			key := s.def.keyValue(value)
			watch := s.def.keys[action.IDOf(s.def.param, key)]
			if watch.blocked {
				return c.refuse(s, value, BlockError{Never: true, class: ClassDenied})
			}
			if watch.wanted && c.guard.learnKey(s.def, key) {
				return errStale
			}
		}
	}
	return nil
}

// learnKey puts a key's own limit in force, and makes a reset that was missed. An action
// has only the key's ID, and a rule needs its value, so this waits for the first call or
// look-up that has it. It reports whether the rule is now another version.
func (g *Guard) learnKey(d *definition, value string) bool {
	g.change.Lock()
	defer g.change.Unlock()
	if g.closed {
		return false
	}
	id := action.IDOf(d.param, value)
	g.onCall.values[id] = strings.Clone(value)
	g.catchUpOnKey(d, id, value)
	g.amendRules()
	return g.rules.Load().byID[d.id] != d
}

// noteRefusal keeps a refusal for look-ups, if anyone can make them.
func (c *call) noteRefusal(d *definition, value string) {
	if d.hasKeys() && c.guard.onCall.agent.Load() != nil {
		key := d.keyValue(value)
		inShadow := d.Shadow && (len(d.keys) == 0 || !d.keys[action.IDOf(d.param, key)].blocked)
		d.live.refusals.Add(key, c.plan.node.name(), inShadow, c.Now)
	}
}

// recentValue finds a key's value among those that were refused or are hot.
func (g *Guard) recentValue(d *definition, id action.KeyID) (value string, found bool) {
	if d.limit != nil {
		for _, hot := range d.live.limits.Counter().Hottest(g.clock.Now()) {
			if value := d.keyValue(hot.Value); hot.Whole && action.IDOf(d.param, value) == id {
				return value, true
			}
		}
	}
	for value := range d.live.refusals.Values {
		if action.IDOf(d.param, value) == id {
			return value, true
		}
	}
	return "", false
}

// hotKeys lists a rule's hottest keys over all, and a few more for each resource.
func (g *Guard) hotKeys(d *definition, now int64) (keys []observe.HotKey) {
	const overall, perResource = 20, 3
	counter := d.live.limits.Counter()
	hottest := counter.Hottest(now)
	if len(hottest) == 0 {
		return nil
	}
	resources, listed := map[keytable.Scope]string{}, map[string]int{}
	for s := range d.live.states.all() {
		if _, tracked := g.byName.Load(s.key); tracked && !d.limit.Shared {
			resources[counter.Scope(s.key)] = s.key
		}
	}
	for i, hot := range hottest {
		key, wanted := observe.HotKey{Value: d.showKey(g.mask, hot.Value, hot.Whole), Calls: hot.Calls, Refused: hot.Refused}, i < overall
		for _, in := range hot.Scopes {
			if name, known := resources[in.Scope]; known {
				key.Resources = append(key.Resources, observe.HotResource{Name: name, Calls: uint64(in.Calls), Refused: uint64(in.Refused)})
				listed[name]++
				wanted = wanted || listed[name] <= perResource
			}
		}
		if hot.Whole {
			key.ID = action.IDOf(d.param, d.keyValue(hot.Value)).String()
		}
		if wanted {
			keys = append(keys, key)
		}
	}
	return keys
}
