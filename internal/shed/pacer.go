package shed

import (
	"slices"
	"sync"
	"time"

	"github.com/weir-go/weir/rule"
)

const (
	levels   = int(rule.Critical-rule.Low) + 1
	normal   = int(rule.Normal - rule.Low)
	critical = levels - 1

	// minRate keeps calls coming, so that there is always something to measure.
	minRate = 1
	// minBurst lets a slow pace absorb the bunching of random arrivals.
	minBurst = 3
	// criticalBursts is how many times as large the burst of critical calls is.
	criticalBursts = 4
	// yield is how long a refusal keeps all lower levels out.
	yield = 50 * time.Millisecond
)

// level numbers the priorities from 0. Unknown ones count as the nearest.
func level(p rule.Priority) int { return int(min(max(p, rule.Low), rule.Critical) - rule.Low) }

// byLevel holds a count or a rate for each level.
type byLevel [levels]float64

// from sums a level and those above it.
func (b *byLevel) from(level int) (sum float64) {
	for _, n := range b[level:] {
		sum += n
	}
	return sum
}

// mixed reports whether more than one level has any.
func (b *byLevel) mixed() bool { return slices.Max(b[:]) < b.from(0) }

// pace is what a controller asks of the pacer. The zero value admits all.
type pace struct {
	cause Cause
	// rate and burst are those of a token bucket.
	rate, burst float64
	// reserved is the least rate for critical calls, which do not make way
	// while a backlog of others drains.
	reserved float64
	// stale is the number of levels, from the lowest, to refuse outright.
	stale int
}

// tighter combines the demands of two controllers.
func (p pace) tighter(other pace) pace {
	if p.cause == "" || other.cause != "" && other.rate < p.rate {
		p, other = other, p
	}
	p.stale = max(p.stale, other.stale)
	return p
}

// pacer enforces a pace in strict order of priority. Each level has a bucket
// that its own calls and all higher ones draw on, so a level gets only what
// those above it leave.
type pacer struct {
	mu     sync.Mutex
	pace   pace
	filled int64
	spent  byLevel
	// barred is when each level may resume after a higher one was refused.
	barred [levels]int64

	admitted, refused byLevel
}

// take returns the counts since it was last called.
func (p *pacer) take() (admitted, refused byLevel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	admitted, refused = p.admitted, p.refused
	p.admitted, p.refused = byLevel{}, byLevel{}
	return admitted, refused
}

func (p *pacer) set(now int64, next pace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pace.cause == "" {
		p.spent = byLevel{}
	}
	p.fill(now)
	p.pace = next
	p.pace.burst = max(next.burst, minBurst)
	for l := range levels {
		// A debt from a far higher pace would take hours to repay at this one.
		p.spent[l] = min(p.spent[l], criticalBursts*p.pace.burst)
	}
}

func (p *pacer) fill(now int64) {
	elapsed := seconds(max(0, now-p.filled))
	p.filled = max(p.filled, now)
	for l := range critical {
		p.spent[l] = max(0, p.spent[l]-elapsed*p.pace.rate)
	}
	p.spent[critical] = max(0, p.spent[critical]-elapsed*max(p.pace.rate, p.pace.reserved))
}

func (p *pacer) admit(now int64, level int) (refused Cause) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if refused = p.charge(now, level); refused == "" {
		p.admitted[level]++
		return ""
	}
	p.refused[level]++
	if level > 0 && now >= p.barred[level] {
		for l := range level {
			p.barred[l] = now + int64(yield)
		}
	}
	return refused
}

func (p *pacer) charge(now int64, level int) (refused Cause) {
	switch {
	case p.pace.cause == "":
		return ""
	case now < p.barred[level]:
		return p.pace.cause
	case level < p.pace.stale:
		return CauseQueue
	}
	p.fill(now)
	burst := p.pace.burst
	if level == critical {
		burst *= criticalBursts
	}
	if p.spent[level]+1 > burst {
		return p.pace.cause
	}
	for l := range level + 1 {
		// Bounded debt lets a lower level resume soon after a higher one relents.
		p.spent[l] = min(p.spent[l]+1, max(burst, 2*p.pace.burst))
	}
	return ""
}

func seconds(nanoseconds int64) float64 { return float64(nanoseconds) / 1e9 }
