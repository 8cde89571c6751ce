package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/weir-go/weir/cluster/driver"
)

// A limit is shared only among the instances that hold it. Each heartbeat names the
// instance's group, which is the sorted tags of its limiters, and the store answers
// with the weight of each group.
const (
	// groupPrefix keeps the name of a group with no limits from being empty.
	groupPrefix = "+"
	// holdsAll names the group of an instance with too many limits to list, or that
	// has yet to load its rules.
	holdsAll = "*"
	// A rule that is added to a running instance is likely on its way to the others,
	// so it is shared among the whole fleet for this many heartbeats.
	rolloutBeats = 3
)

// roster is the fleet as of one heartbeat. It is immutable.
type roster struct {
	driver.Fleet
	weight int64  // this instance's
	group  string // that it sent
}

func (r *roster) wholeFleet() *share {
	return &share{size: r.Size, total: r.Weight, offset: r.Offset, weight: r.weight}
}

func holds(group, tag string) bool { return group == holdsAll || strings.Contains(group, tag) }

// shareOf returns the instance's place among the holders of a limit.
func (r *roster) shareOf(tag string) *share {
	s, placed := &share{weight: r.weight}, false
	for _, g := range r.Groups {
		if !holds(g.Name, tag) {
			continue
		}
		if g.Name == r.group && g.Weight >= r.weight {
			s.offset, placed = s.total+max(0, min(r.GroupOffset, g.Weight-r.weight)), true
		}
		s.size, s.total = s.size+max(1, g.Size), s.total+max(0, g.Weight)
	}
	if !placed || s.total >= r.Weight {
		return r.wholeFleet()
	}
	return s
}

func (n *Node) group() string {
	loading := n.loading.Load() // first, so that no limiter is missed
	limiters := keysOf(&n.mu, n.limiters)
	if loading || len(limiters)*tagSize >= driver.MaxGroup {
		return holdsAll
	}
	tags := make([]string, len(limiters))
	for i, l := range limiters {
		tags[i] = l.terms.Load().tag
	}
	slices.Sort(tags)
	return groupPrefix + strings.Join(slices.Compact(tags), "")
}

// place sets the limiter's share.
func (l *Limiter) place(r *roster, now int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	age := now - l.addedAt
	switch {
	case l.unshared:
		l.share.Store(&share{size: 1, total: 1, weight: 1})
	case l.announced || age >= rolloutBeats*int64(l.node.Heartbeat):
		l.share.Store(r.shareOf(l.terms.Load().tag))
	default:
		l.share.Store(r.wholeFleet())
	}
	if age >= int64(l.node.Heartbeat) {
		l.ready.Store(true)
	}
}

// Announce says that the limiters so far are the instance's own, and no rule that is
// being rolled out. If one is Split, or the node was loading, it waits for the store
// to hear of them, no longer than the timeout.
func (n *Node) Announce() {
	split := false
	for _, l := range keysOf(&n.mu, n.unannounced) {
		l.mu.Lock()
		l.announced = true
		l.mu.Unlock()
		track(&n.mu, n.unannounced, l, false)
		split = split || l.terms.Load().split()
	}
	loaded := n.loading.Swap(false)
	if loaded || split && n.roster.Load().group != holdsAll {
		n.awaitBeat(context.Background())
	}
}

// awaitReady is for a new limiter's first calls. The instances that got it just after
// this one are not yet in its share, and under Split that share is the limit. It
// reports whether it waited.
func (l *Limiter) awaitReady(ctx context.Context) (waited bool) {
	if l.terms.Load().split() {
		waited = l.node.awaitBeat(ctx)
	} else {
		l.node.nextBeat()
	}
	if ctx.Err() == nil {
		l.ready.Store(true)
	}
	return waited
}
