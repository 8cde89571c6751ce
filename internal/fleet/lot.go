package fleet

import (
	"math"
	"slices"

	"github.com/weir-go/weir/cluster/driver"
)

// lot is the tokens of one lease. They are spent in order, and none before the
// store has minted it.
type lot struct {
	target   *target
	ticket   driver.Ticket
	size     int64
	left     int64
	ready    int64   // when the last token is minted
	interval float64 // between two tokens; 0 for a window's, which come at once
	expires  int64
}

// due returns when a token is minted that has so many after it.
func (l *lot) due(after int64) int64 { return l.ready - int64(float64(after)*l.interval) }

// minted returns how many of the tokens that are left can be spent now.
func (l *lot) minted(now int64) int64 {
	switch {
	case now >= l.ready:
		return l.left
	case l.interval == 0:
		return 0
	}
	return max(0, l.left-int64(math.Ceil(float64(l.ready-now)/l.interval)))
}

// part returns the ticket for some of the tokens.
func (l *lot) part(tokens int64) driver.Ticket {
	part := l.ticket
	part.Span *= float64(tokens) / float64(l.size)
	return part
}

// stock is an instance's lots, oldest first.
type stock struct {
	lots []*lot
	left int64
}

// cover finds the lots for a cost, and when its last token is minted. It passes
// over lots that would have expired by then.
func (s *stock) cover(cost, now int64) (first int, due int64, ok bool) {
	if cost > s.left {
		return 0, 0, false
	}
	for first = range s.lots {
		need := cost
		if cost > 0 && s.lots[first].left == 0 {
			continue
		}
		for _, l := range s.lots[first:] {
			if need -= l.left; need > 0 {
				continue
			}
			if due = max(now, l.due(-need)); due < s.lots[first].expires {
				return first, due, true
			}
			break
		}
	}
	return 0, 0, false
}

// spend takes up to cost tokens, and returns the last lot that it drew on and
// what it could not pay.
func (s *stock) spend(first int, cost int64) (last *lot, unpaid int64) {
	for _, last = range s.lots[first:] {
		paid := min(cost, last.left)
		last.left, s.left, cost = last.left-paid, s.left-paid, cost-paid
		if cost == 0 {
			break
		}
	}
	return last, cost
}

func (s *stock) minted(now int64) (n int64) {
	for _, l := range s.lots {
		n += l.minted(now)
	}
	return n
}

// drop removes the lots that expire by some time, and passes on those with
// tokens left, newest first.
func (s *stock) drop(by int64, unspent func(*lot)) {
	for i, l := range slices.Backward(s.lots) {
		if l.expires <= by {
			if s.lots, s.left = slices.Delete(s.lots, i, i+1), s.left-l.left; l.left > 0 {
				unspent(l)
			}
		}
	}
}

// demand counts what was asked for in about the last horizon.
type demand struct {
	since         int64
	now, previous struct{ calls, tokens float64 }
}

func (d *demand) add(now, horizon, cost int64) {
	if age := now - d.since; age >= 2*horizon {
		*d = demand{since: now}
	} else if age >= horizon {
		*d = demand{since: d.since + horizon, previous: d.now}
	}
	d.now.calls++
	d.now.tokens += float64(cost)
}

// addLike adds tokens, and as many calls as have lately asked for so many.
func (d *demand) addLike(tokens int64) {
	d.now.calls += float64(tokens) * (d.now.calls + d.previous.calls) / max(1, d.now.tokens+d.previous.tokens)
	d.now.tokens += float64(tokens)
}

func (d *demand) recent(now, horizon int64) (calls, tokens float64) {
	kept := 1 - min(1, max(0, float64(now-d.since)/float64(horizon)))
	return d.now.calls + kept*d.previous.calls, d.now.tokens + kept*d.previous.tokens
}
