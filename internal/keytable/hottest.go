package keytable

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/internal/abridge"
)

const (
	candidates = 64
	listed     = 20
	halfLife   = int64(10 * time.Second)

	// A shard counts its first calls of each second or so, and samples the rest.
	periodBits   = 30
	exactCalls   = 32
	sampleWeight = 128
)

// Hot is hotspot.Hot.
type Hot = struct {
	Value          string
	Calls, Refused uint64
}

// sampler picks which of a shard's calls are counted: the first exactCalls of each
// period, and then one in sampleWeight at random, which cannot fall in step with
// the traffic. A call that it skips writes nothing that other cores read.
type sampler struct {
	samplingIn atomic.Int64 // the last period whose exact calls are used up

	// These need the lock of the table's hottest.
	period int64
	exact  int
}

// weigh returns how many calls this one stands for, or 0 if it is not counted.
func (s *sampler) weigh(now int64, random uint64) uint64 {
	switch {
	case now>>periodBits > s.samplingIn.Load():
		return 1
	case random <= math.MaxUint64/sampleWeight:
		return sampleWeight
	}
	return 0
}

func (s *sampler) countExact(now int64) {
	if period := now >> periodBits; period > s.period {
		s.period, s.exact = period, 0
	}
	s.exact++
	if s.exact == exactCalls {
		s.samplingIn.Store(s.period)
	}
}

// hottest is a Misra-Gries summary: a value with more than 1/64 of the calls is
// sure to be in it. It copies values into fixed buffers, so it neither
// allocates nor keeps a caller's memory alive.
type hottest struct {
	mu       sync.Mutex
	halvedAt int64
	*summary // made on first use
}

type summary struct {
	hashes [candidates]uint64
	scores [candidates]uint64
	values [candidates]candidate
}

type candidate struct {
	calls, refused uint64
	length         uint8
	text           [abridge.Length]byte
}

func (h *hottest) add(from *sampler, k *Key, isIP bool, now int64, weight uint64, refused bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if weight == 1 {
		from.countExact(now)
	}
	if h.summary == nil {
		h.summary, h.halvedAt = new(summary), now
	}
	h.decay(now)
	i := slices.Index(h.hashes[:], k.valueHash)
	if i < 0 {
		least := min(weight, slices.Min(h.scores[:]))
		if least > 0 {
			for j := range h.scores {
				h.scores[j] -= least
			}
		}
		i = slices.Index(h.scores[:], 0)
		if i < 0 {
			return
		}
		h.hashes[i] = k.valueHash
		h.values[i].set(k.Value, isIP)
	}
	h.scores[i] += weight
	h.values[i].calls += weight
	if refused {
		h.values[i].refused += weight
	}
}

func (c *candidate) set(value string, isIP bool) {
	c.calls, c.refused = 0, 0
	c.length = uint8(abridge.Into(&c.text, value))
	if isIP {
		if group := appendGroup(c.text[:0], value); group != nil {
			c.length = uint8(len(group))
		}
	}
}

func (h *hottest) decay(now int64) {
	if now-h.halvedAt < halfLife {
		return
	}
	halvings := (now - h.halvedAt) / halfLife
	h.halvedAt += halvings * halfLife
	for i := range h.values {
		h.scores[i] >>= halvings
		h.values[i].calls >>= halvings
		h.values[i].refused >>= halvings
	}
}

func (h *hottest) list(now int64) []Hot {
	h.mu.Lock()
	if h.summary == nil {
		h.mu.Unlock()
		return nil
	}
	h.decay(now)
	values := h.values
	h.mu.Unlock()

	var hot []Hot
	for _, c := range values {
		if c.calls > 0 {
			hot = append(hot, Hot{abridge.Text(string(c.text[:c.length])), c.calls, c.refused})
		}
	}
	slices.SortFunc(hot, func(a, b Hot) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Value, b.Value))
	})
	return hot[:min(len(hot), listed)]
}
