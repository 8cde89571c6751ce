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
	// A candidate counts its calls in so many scopes, and keeps a value up to this long.
	scopesPerValue = 4
	maxWholeValue  = 16 << 10
	halfLife       = int64(10 * time.Second)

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
// sure to be in it. It copies values into buffers that it reuses, so it keeps no
// caller's memory alive, and allocates only while a buffer grows to a long value.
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
	abridged       bool
	long           []byte // the whole of an abridged value, unless it is too long
	scopes         [scopesPerValue]InScope
}

func (h *hottest) add(from *sampler, k *Key, form *Form, now int64, weight uint64, refused bool) {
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
		h.values[i].set(k, form)
	}
	h.scores[i] += weight
	h.values[i].count(Scope(k.hash^k.valueHash), weight, refused)
}

// count gives a new scope the place of the one with the fewest calls.
func (c *candidate) count(scope Scope, weight uint64, refused bool) {
	in := &c.scopes[0]
	for i := range c.scopes {
		if other := &c.scopes[i]; other.Scope == scope || in.Scope != scope && other.Calls < in.Calls {
			in = other
		}
	}
	if in.Scope != scope {
		*in = InScope{Scope: scope}
	}
	c.calls, in.Calls = c.calls+weight, in.Calls+uint32(weight)
	if refused {
		c.refused, in.Refused = c.refused+weight, in.Refused+uint32(weight)
	}
}

func (c *candidate) set(k *Key, form *Form) {
	if k.hasValues(form) {
		c.long = form.appendJoined(c.long[:0], k.Values)
		setText(c, c.long)
		if len(c.long) == 0 && cap(c.long) > maxWholeValue {
			c.long = nil
		}
		return
	}
	setText(c, k.Value)
	if form.isAddress() {
		if group := form.appendGroup(c.text[:0], k.Value); group != nil {
			c.length = uint8(len(group))
		}
	}
}

func setText[Text string | []byte](c *candidate, value Text) {
	c.calls, c.refused, c.scopes = 0, 0, [scopesPerValue]InScope{}
	c.abridged, c.long = len(value) > abridge.Length, c.long[:0]
	if c.abridged && len(value) <= maxWholeValue {
		c.long = append(c.long, value...)
	}
	c.length = uint8(abridge.Into(&c.text, value))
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
		for j := range h.values[i].scopes {
			h.values[i].scopes[j].Calls >>= halvings
			h.values[i].scopes[j].Refused >>= halvings
		}
	}
}

// Frequent is a [Hot] in full. It is plain data.
type Frequent struct {
	// Value is Whole unless it is over 16 KB, and is then abridged.
	Value          string
	Whole          bool
	Calls, Refused uint64
	// Scopes is up to four in which it is most frequent.
	Scopes []InScope
}

// InScope is a value's calls in one scope. It is plain data.
type InScope struct {
	Scope          Scope
	Calls, Refused uint32
}

// Hottest returns the 64 most frequent recent values, hottest first. A nil table has none.
func (t *Table) Hottest(now int64) []Frequent {
	if t == nil {
		return nil
	}
	return t.hottest.all(now)
}

func (h *hottest) all(now int64) []Frequent {
	all := h.copy(now)
	slices.SortFunc(all, func(a, b Frequent) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Value, b.Value))
	})
	return all
}

func (h *hottest) copy(now int64) (all []Frequent) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.summary == nil {
		return nil
	}
	h.decay(now)
	for i := range h.values {
		c := &h.values[i]
		if c.calls == 0 {
			continue
		}
		value := c.long
		if len(value) == 0 {
			value = c.text[:c.length]
		}
		scopes := slices.DeleteFunc(slices.Clone(c.scopes[:]), func(in InScope) bool { return in.Calls == 0 })
		all = append(all, Frequent{string(value), !c.abridged || len(c.long) > 0, c.calls, c.refused, scopes})
	}
	return all
}

func (h *hottest) list(now int64) (hot []Hot) {
	all := h.all(now)
	for _, f := range all[:min(len(all), listed)] {
		hot = append(hot, Hot{abridge.Text(f.Value), f.Calls, f.Refused})
	}
	return hot
}
