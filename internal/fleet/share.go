package fleet

import (
	"math"
	"math/bits"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ledger"
	"github.com/weir-go/weir/rule"
)

// share is an instance's place among those that hold a limit. It is immutable.
type share struct {
	size int // of them all
	// total is their weight, and offset that of those before this instance.
	total, offset, weight int64
}

func (s *share) fraction() float64 { return float64(s.weight) / float64(s.total) }

// upTo returns n×weight/total rounded down, and whether that was exact.
func (s *share) upTo(n int, weight int64) (int, bool) {
	hi, lo := bits.Mul64(uint64(n), uint64(weight))
	whole, rest := bits.Div64(hi, lo, uint64(s.total))
	return int(whole), rest == 0
}

// portion returns whole parts of n that add up to it over the fleet, except
// that none is 0.
func (s *share) portion(n int) int {
	end, _ := s.upTo(n, s.offset+s.weight)
	start, _ := s.upTo(n, s.offset)
	return max(1, end-start)
}

func (s *share) roundedUp(n int) int {
	whole, exact := s.upTo(n, s.weight)
	if !exact {
		whole++
	}
	return whole
}

// of returns the instance's share of a limit. A bucket's rate, and a window's
// of less than one call, keeps its fraction as a longer period. Slots and calendars
// have no period to lengthen.
func (s *share) of(l driver.Limit) driver.Limit {
	if l.Limit == 0 || s.weight == s.total {
		return l
	}
	l.Capacity = s.portion(l.Capacity)
	if whole, _ := s.upTo(l.Limit, s.weight); l.Per == 0 || !l.IsBucket() && whole > 0 {
		l.Limit = l.Capacity
		return l
	}
	tokens := s.roundedUp(l.Limit)
	stretch := float64(tokens) * float64(s.total) / (float64(l.Limit) * float64(s.weight))
	l.Limit, l.Per = tokens, time.Duration(math.Round(min(float64(l.Per)*stretch, float64(rule.MaxDuration))))
	return l
}

// wholeCalls returns a window's share as calls of one cost fill it. Over the fleet
// these add up to as many calls as the whole window holds.
func (s *share) wholeCalls(whole driver.Limit, cost int64) int {
	if whole.IsBucket() {
		return 0
	}
	cost = max(1, cost)
	return s.portion(whole.Limit/int(cost)) * int(cost)
}

// usedOf returns how much of a share counts as used, when the fleet has used so
// much of the whole.
func (s *share) usedOf(part, whole driver.Limit, fleet flow.Usage) float64 {
	if owed := fleet.Used - whole.Capacity; owed > 0 && whole.IsBucket() {
		return float64(part.Capacity) + float64(owed)*s.fraction()
	}
	if whole.WarmUp > 0 { // its Remaining counts cold calls, and Used tokens
		fleet.Remaining = whole.Capacity - fleet.Used
	}
	return float64(max(0, part.Capacity-s.roundedUp(fleet.Remaining)))
}

// underOneCall reports whether the share admits less than one call in a period.
func (s *share) underOneCall(whole *driver.Limit) bool {
	return float64(whole.Limit)*s.fraction() < 1
}

// capToRule shortens the times in a share's answer to the longest that the whole limit
// could give. A share's own period can be many times the rule's, and a client that
// obeyed it would stay away long after another instance, or the store, would admit it.
func capToRule(r *driver.Result, whole *driver.Limit, cost, now int64) {
	wait, reset := whole.Per, whole.Per
	switch {
	case whole.IsBucket():
		refill := func(tokens int64) time.Duration {
			return time.Duration(math.Ceil(min(float64(tokens)/ledger.Rate(*whole), float64(rule.MaxDuration))))
		}
		wait, reset = refill(max(1, cost)), refill(max(cost, int64(whole.Capacity)))
	case whole.Algorithm == flow.FixedWindow:
		wait -= time.Duration(now) % whole.Per
		reset = wait
	}
	if !r.OK && r.Wait != driver.Never {
		r.Wait = min(r.Wait, wait)
	}
	r.Usage.Per, r.Usage.Reset = whole.Per, min(r.Usage.Reset, reset)
	r.Usage.Refill = min(r.Usage.Refill, wait, reset)
}
