package config

import (
	"strings"

	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
)

// Match is what a descriptor meets. The zero value is no limit.
type Match struct {
	Limit *Limit
	// Key names the counter.
	Key string
	// Metric names the statistics, if that is not the limit's Path.
	Metric string
	// Caller is the last entry whose value has a counter of its own, if there is one.
	Caller *rls.Entry
}

// These are room on the stack.
const (
	usualDepth = 8
	usualKey   = 128
)

// step is how an entry met a node.
type step struct {
	node     *node
	bare     bool // by its key alone
	wildcard bool
}

func (s step) shared() bool { return s.wildcard && s.node.shareThreshold }

// value returns the entry's, or under share_threshold the pattern.
func (s step) value(e *rls.Entry) string {
	if s.shared() {
		return strings.TrimPrefix(s.node.name, e.Key+"_")
	}
	return e.Value
}

// Match follows the entries down the tree, and never goes back. Only a limit at the
// depth of the last one applies.
func (d *Domain) Match(entries []rls.Entry) (m Match) {
	var room [usualDepth]step
	steps, at, ownMetric := room[:0], &d.root, false
	for i := range entries {
		s := at.child(&entries[i])
		if s.node == nil {
			return Match{}
		}
		if s.bare || s.wildcard && !s.shared() {
			m.Caller, ownMetric = &entries[i], ownMetric || s.node.valueToMetric
		}
		steps, at = append(steps, s), s.node
	}
	if at.limit == nil {
		return Match{}
	}
	m.Limit, m.Key = at.limit, d.key(entries, steps)
	if ownMetric || at.limit.Detailed && m.Caller != nil {
		m.Metric = d.metric(entries, steps, at.limit.Detailed)
	}
	return m
}

// Overridden is Match for a descriptor that brings its own limit, and skips the tree.
func (d *Domain) Overridden(entries []rls.Entry, limit *Limit) Match {
	steps := make([]step, len(entries))
	return Match{Limit: limit, Key: d.key(entries, steps), Metric: d.metric(entries, steps, true)}
}

// child tries the exact value, then the wildcards in order, and then the bare key.
func (n *node) child(e *rls.Entry) step {
	var room [usualKey]byte
	name := append(append(append(room[:0], e.Key...), '_'), e.Value...)
	if exact := n.children[string(name)]; exact != nil {
		return step{node: exact}
	}
	if len(n.wildcards) > 0 {
		text := string(name)
		for _, child := range n.wildcards {
			if child.matches(text) {
				return step{node: child, wildcard: true}
			}
		}
	}
	return step{node: n.children[e.Key], bare: true}
}

func (n *node) matches(name string) bool {
	last := len(n.pieces) - 1
	name, ok := strings.CutPrefix(name, n.pieces[0])
	for i := 1; ok && i < last; i++ {
		_, name, ok = strings.Cut(name, n.pieces[i])
	}
	return ok && strings.HasSuffix(name, n.pieces[last])
}

func (d *Domain) key(entries []rls.Entry, steps []step) string {
	var room [usualKey]byte
	key := append(room[:0], d.Name...)
	for i := range entries {
		key = append(append(key, '_'), entries[i].Key...)
		key = append(append(key, '_'), steps[i].value(&entries[i])...)
	}
	return string(key)
}

func (d *Domain) metric(entries []rls.Entry, steps []step, detailed bool) string {
	var room [usualKey]byte
	name := append(room[:0], d.Name...)
	for i, s := range steps {
		name = append(name, '.')
		if !detailed && !s.node.valueToMetric {
			name = append(name, s.node.name...)
			continue
		}
		name = append(name, entries[i].Key...)
		if value := s.value(&entries[i]); value != "" {
			name = append(append(name, '_'), value...)
		}
	}
	return string(name)
}
