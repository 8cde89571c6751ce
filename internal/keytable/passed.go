package keytable

import (
	"math"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
)

// Passed is a limit that came with a call, under a rule with LimitFrom. The zero value is none.
type Passed struct{ plusOne int }

// ParsePassed reads decimal digits, and returns none for any other text. It allocates
// nothing, as strconv would for an error.
func ParsePassed(text string) Passed {
	const base = 10
	var limit int64
	for _, c := range []byte(text) {
		limit = limit*base + int64(c-'0')
		if c < '0' || c > '9' || limit > min(flow.MaxLimit, math.MaxInt-1) {
			return Passed{}
		}
	}
	if text == "" {
		return Passed{}
	}
	return Passed{int(limit) + 1}
}

// LowestPassed is for a param that has several values, of which a client may have added some.
func LowestPassed(texts []string) (lowest Passed) {
	for _, text := range texts {
		if p := ParsePassed(text); p.plusOne != 0 && (lowest.plusOne == 0 || p.plusOne < lowest.plusOne) {
			lowest = p
		}
	}
	return lowest
}

// HighestPassed returns the highest limit that a call may pass under a spec, or -1 if none.
func HighestPassed(s flow.Spec) int {
	if s.LimitFrom == "" {
		return -1
	}
	return s.HighestLimit()
}

// UpTo returns the limit, if there is one and it is not too high.
func (p Passed) UpTo(highest int) (limit int, ok bool) {
	return p.plusOne - 1, p.plusOne != 0 && p.plusOne-1 <= highest
}

// passedTier holds the keys whose limits came with their calls. Each has a meter of its
// own, which can change, so such a key is always read under its shard's lock.
const passedTier tier = math.MaxUint32

// keyLimit is a tier, and the meter that one key has in it.
type keyLimit struct {
	tier  tier
	meter *meter.Meter
}

const (
	// Meters are allocated a few at a time. More would let one in use keep many that are not.
	metersPerBlock = 4
	// A shard forgets its meters when they outnumber twice its keys by this many.
	spareMeters = 64
)

// passedMeters is the meters of one shard's keys in the passed tier, where equal limits
// share one. The zero value is empty. It needs the shard's lock.
type passedMeters struct {
	byKey   map[uint64]*meter.Meter
	byLimit map[int]*meter.Meter
	block   []meter.Meter
}

// limitOf returns the limit that a key's call picks.
func (s *shard) limitOf(k *Key) keyLimit {
	t := s.tiers.of(k)
	if t == passedTier {
		return s.passedLimit(k.Passed)
	}
	return keyLimit{t, s.tiers.meters[t]}
}

// passedLimit returns the base limit for one that the rule cannot take.
func (s *shard) passedLimit(passed Passed) keyLimit {
	p, base := &s.passed, s.tiers.meters[0]
	limit, ok := passed.UpTo(s.tiers.highestPassed)
	if !ok {
		return keyLimit{0, base}
	}
	m := p.byLimit[limit]
	if m != nil {
		return keyLimit{passedTier, m}
	}
	if p.byLimit == nil {
		p.byKey, p.byLimit = map[uint64]*meter.Meter{}, map[int]*meter.Meter{}
	} else if len(p.byLimit) > 2*len(p.byKey)+spareMeters {
		clear(p.byLimit)
	}
	if len(p.block) == 0 {
		p.block = make([]meter.Meter, metersPerBlock)
	}
	m, p.block = &p.block[0], p.block[1:]
	*m, p.byLimit[limit] = compile.WithLimit(base, &s.tiers.spec, limit), m
	return keyLimit{passedTier, m}
}

// successor returns the limit in this shard of a key that had another under the last rule.
func (s *shard) successor(was keyLimit, tierOf []tier) keyLimit {
	if was.tier == passedTier {
		return s.passedLimit(Passed{was.meter.Limit() + 1})
	}
	return keyLimit{tierOf[was.tier], s.tiers.meters[tierOf[was.tier]]}
}

// note keeps a key's meter, if it is in the passed tier.
func (p *passedMeters) note(hash uint64, l keyLimit) {
	if l.tier == passedTier {
		p.byKey[hash] = l.meter
	} else {
		delete(p.byKey, hash)
	}
}
