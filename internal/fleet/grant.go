package fleet

import (
	"math"
	"slices"

	"github.com/weir-go/weir/cluster/driver"
)

// grant is the tokens of one lease. They are spent in order, and none before the
// store has minted it.
type grant struct {
	target   *target
	ticket   driver.Ticket
	size     int64
	left     int64
	ready    int64   // when the last token is minted
	interval float64 // between two tokens; 0 for a window's, which come at once
	expires  int64
}

// due returns when a token is minted that has so many after it.
func (l *grant) due(after int64) int64 { return l.ready - int64(float64(after)*l.interval) }

// minted returns how many of the tokens that are left can be spent now.
func (l *grant) minted(now int64) int64 {
	switch {
	case now >= l.ready:
		return l.left
	case l.interval == 0:
		return 0
	}
	return max(0, l.left-int64(math.Ceil(float64(l.ready-now)/l.interval)))
}

// part returns the ticket for some of the tokens.
func (l *grant) part(tokens int64) driver.Ticket {
	part := l.ticket
	part.Span *= float64(tokens) / float64(l.size)
	return part
}

// grantList is an instance's grants, oldest first.
type grantList struct {
	grants []*grant
	left   int64
}

// cover finds the grants for a cost, and when its last token is minted. It passes
// over grants that would have expired by then.
func (s *grantList) cover(cost, now int64) (first int, due int64, ok bool) {
	if cost > s.left {
		return 0, 0, false
	}
	for first = range s.grants {
		need := cost
		if cost > 0 && s.grants[first].left == 0 {
			continue
		}
		for _, l := range s.grants[first:] {
			need -= l.left
			if need > 0 {
				continue
			}
			due = max(now, l.due(-need))
			if due < s.grants[first].expires {
				return first, due, true
			}
			break
		}
	}
	return 0, 0, false
}

// spend takes up to cost tokens, and returns the last grant that it drew on and
// what it could not pay.
func (s *grantList) spend(first int, cost int64) (last *grant, unpaid int64) {
	for _, last = range s.grants[first:] {
		paid := min(cost, last.left)
		last.left, s.left, cost = last.left-paid, s.left-paid, cost-paid
		if cost == 0 {
			break
		}
	}
	return last, cost
}

func (s *grantList) minted(now int64) (n int64) {
	for _, l := range s.grants {
		n += l.minted(now)
	}
	return n
}

// drop removes the grants that expire by some time, and passes on those with
// tokens left, newest first.
func (s *grantList) drop(by int64, unspent func(*grant)) {
	for i, l := range slices.Backward(s.grants) {
		if l.expires <= by {
			s.grants, s.left = slices.Delete(s.grants, i, i+1), s.left-l.left
			if l.left > 0 {
				unspent(l)
			}
		}
	}
}
