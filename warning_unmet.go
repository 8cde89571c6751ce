package weir

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/access"
	"github.com/weir-go/weir/rule"
)

// A router reports the rules on paths that have met no request, once it has admitted so
// many, and so long has passed since its rules changed.
const (
	requestsBeforeReview = 100
	timeBeforeReview     = 5 * time.Minute
)

// review is a router's one look back at a rule set. Where routes are out of sight, nothing
// can tell a mistyped path from one that is seldom asked for, so it says only what it saw.
// It is safe for concurrent use.
type review struct {
	since    int64
	requests atomic.Int32
	done     atomic.Bool
}

// countForReview hears of each admitted request until the review is done.
func (r *Router) countForReview(index *routerIndex, now int64) {
	review := &index.review
	if review.requests.Load() < requestsBeforeReview {
		review.requests.Add(1)
		return
	}
	if now-review.since < int64(timeBeforeReview) {
		return
	}
	first := review.done.CompareAndSwap(false, true)
	if first {
		r.warnOfUnmetRules(index)
	}
}

func (r *Router) warnOfUnmetRules(index *routerIndex) {
	for i, d := range index.defs {
		template := index.paths.Template(i)
		if template == nil || d.Disabled || d.met.Load() || d.routeKnown.Load() || d.onlyShutsOut() {
			continue
		}
		if method, _, path, _ := template.Example(); isGRPCMethod(method, path) {
			continue
		}
		r.guard.Warn(Warning{
			Code: warnNoRequests, Rule: d.id,
			Problem: fmt.Sprintf("no request has matched %q in over %s of traffic, and the guard cannot see whether a route serves it",
				d.Resource, rule.FormatDuration(timeBeforeReview)),
			Fix: "check its method and its spelling: if they are right, its first request withdraws this",
		})
	}
}

// onlyShutsOut reports whether the rule may well be meant for a path that nothing serves.
func (d *definition) onlyShutsOut() bool {
	list, isAccess := d.plain.(*access.Rule)
	return isAccess && list.Allow == nil || d.limit != nil && d.limit.Limit == 0
}
