package board

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/observe"
)

// Key is one of a hotspot rule's hottest values, as its guard masked it.
type Key struct {
	// ID is empty if only instances of an older release report the key.
	ID       string `json:"id,omitempty"`
	Rule     string `json:"rule"`
	Resource string `json:"resource"`
	Param    string `json:"param"`
	Shadow   bool   `json:"shadow,omitempty"`
	hotspot.Hot
}

func (b *Board) keys(q Query) []Key {
	applies := map[string]bool{}
	if q.Resource != "" {
		for key := range b.bindings(q) {
			applies[key.rule] = true
		}
	}
	// Two keys can have one mask, so they are told apart by their IDs.
	type identity struct{ rule, value, id string }
	all := map[identity]Key{}
	for m := range b.reporting {
		for i := range m.report.Rules {
			r := &m.report.Rules[i]
			if q.Resource != "" && !applies[r.Name] {
				continue
			}
			for _, hot := range hotKeys(r, q.Resource) {
				id := identity{r.Name, hot.Value, hot.ID}
				sum := hotspot.Hot{Value: hot.Value, Calls: hot.Calls + all[id].Calls, Refused: hot.Refused + all[id].Refused}
				all[id] = Key{hot.ID, r.Name, r.Resource, r.Param, r.Shadow, sum}
			}
		}
	}
	return top(slices.Collect(maps.Values(all)), func(a, b Key) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), strings.Compare(a.Value, b.Value), strings.Compare(a.Rule, b.Rule), strings.Compare(a.ID, b.ID))
	})
}

// hotKeys returns a rule's hottest keys. If a resource is given and the rule counts by
// resource, they are that resource's.
func hotKeys(r *weir.RuleStats, resource string) (keys []observe.HotKey) {
	if r.HotKeys == nil && r.Hotspot != nil { // an older release
		for _, hot := range r.Hotspot.Hottest {
			keys = append(keys, observe.HotKey{Value: hot.Value, Calls: hot.Calls, Refused: hot.Refused})
		}
		return keys
	}
	if resource == "" || !slices.ContainsFunc(r.HotKeys, func(k observe.HotKey) bool { return len(k.Resources) > 0 }) {
		return r.HotKeys
	}
	for _, key := range r.HotKeys {
		for _, in := range key.Resources {
			if in.Name == resource {
				key.Calls, key.Refused = in.Calls, in.Refused
				keys = append(keys, key)
			}
		}
	}
	return keys
}
