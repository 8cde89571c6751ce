package redisstore

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ledger"
)

// The sizes that batch.lua reads, in bytes.
const (
	headerSize = 3 * doubleSize
	opSize     = 14 + 2*doubleSize
	limitSize  = 1 + 5*doubleSize
)

// encode writes the two arguments of batch.lua, in little-endian order.
//
// The first has three doubles: the caller's clock, the TTL margin, and an epoch for
// new keys. Each op follows: a byte for the verb and one for how many ops are linked
// after it, a uint16 each for how many times it repeats and for its key, a uint32 each
// for the positions of its limit and its extra fields in the second argument, and
// doubles for the cost and the longest wait. Keys and positions count from 1.
//
// A batch with a calendar has a third argument: two doubles between which the clock must be.
func (s *Store) encode(b *batch) *eval {
	ops := b.ops
	e := newEval(s.batch, len(ops), 3)
	fixed := s.header(make([]byte, 0, headerSize+opSize*len(ops)), s.margin.Seconds(), float64(ledger.NewEpoch()))
	b.periods = periodsAt(s.now().UnixNano() + s.skew.Load())
	extras := make([]byte, 0, limitSize)
	keys := make(map[keyName]int, len(ops))
	limitAt := 0
	for i := 0; i < len(ops); {
		linked, times := span(ops[i:])
		for left := linked - 1; left >= 0; left, i = left-1, i+times {
			op := &ops[i]
			key := keys[nameOf(op)]
			if key == 0 {
				key = len(keys) + 1
				keys[nameOf(op)] = key
				e.args = append(e.args, s.key(op))
			}
			if i == 0 || op.Limit != ops[i-1].Limit {
				limitAt = len(extras) + 1
				extras = appendLimit(extras, &op.Limit, &b.periods)
			}
			extraAt := 0
			if hasExtra(op) {
				extraAt = len(extras) + 1
				extras = appendExtra(extras, op)
			}
			fixed = binary.LittleEndian.AppendUint16(append(fixed, verbOf(op), byte(left)), uint16(times))
			fixed = binary.LittleEndian.AppendUint16(fixed, uint16(key))
			fixed = binary.LittleEndian.AppendUint32(fixed, uint32(limitAt))
			fixed = binary.LittleEndian.AppendUint32(fixed, uint32(extraAt))
			fixed = appendDoubles(fixed, float64(op.Cost), micros(op.Patience))
		}
	}
	e.args[keyCountArg] = len(keys)
	e.args = append(e.args, fixed, extras)
	if p := b.periods.shared; b.periods.byLimit != nil {
		e.args = append(e.args, appendDoubles(nil, instant(p.Start), instant(p.End)))
	}
	return e
}

// span returns how many ops the script runs as one step: several that are linked, or
// one take that repeats, as the calls to a hot key do. One of the two counts is 1.
func span(ops []driver.Op) (linked, times int) {
	op := &ops[0]
	// Under a warm-up, or on a leaky bucket, several takes are not one larger take.
	if op.Linked || op.Verb != driver.Take || op.Limit.WarmUp > 0 || op.Limit.Algorithm == flow.LeakyBucket || hasExtra(op) {
		return driver.LinkedRun(ops), 1
	}
	times = 1
	for times < len(ops) && ops[times].Key == op.Key && ops[times] == *op {
		times++
	}
	return 1, times
}

// keyName tells keys apart without making their full names.
type keyName struct {
	key    string
	family family
}

func nameOf(op *driver.Op) keyName { return keyName{op.Key, familyOf(op.Limit.Algorithm)} }

// slidingTicks is how many ticks a sliding window has in its period.
const slidingTicks = 10

func appendLimit(b []byte, l *driver.Limit, periods *periods) []byte {
	f, per, kind := familyOf(l.Algorithm), micros(l.Per), 0.0
	switch l.Algorithm {
	case flow.LeakyBucket, flow.FixedWindow:
		kind = 1
	case flow.SlidingWindow:
		kind = slidingTicks
	case flow.Calendar:
		kind = instant(periods.of(l).End)
	}
	if f == windows {
		per = math.Ceil(per) // ticks are whole
	}
	return appendDoubles(append(b, byte(f)), float64(l.Limit), per, float64(l.Capacity), micros(l.WarmUp), kind)
}

// verbOf numbers the verbs as op.lua does. The refund of a settled ticket is last.
func verbOf(op *driver.Op) byte {
	verbs := [...]driver.Verb{driver.Take, driver.Lease, driver.Refund, driver.Charge, driver.Read, driver.Peek, driver.Reset, driver.Restore}
	if op.Verb == driver.Refund && op.Ticket.Settled {
		return byte(len(verbs) + 1)
	}
	return byte(slices.Index(verbs[:], op.Verb) + 1)
}

func hasExtra(op *driver.Op) bool {
	return op.Verb == driver.Lease || op.Verb == driver.Refund || op.Verb == driver.Restore || op.Limit.Algorithm == flow.Concurrency
}

func appendExtra(b []byte, op *driver.Op) []byte {
	t := &op.Ticket
	b = appendDoubles(b, float64(op.Most), math.Ceil(micros(op.TTL)), float64(t.Mark), t.Span, float64(t.Epoch), float64(t.Refunds))
	return append(append(b, byte(len(t.Holder))), t.Holder...)
}
