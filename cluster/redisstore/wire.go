package redisstore

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ledger"
)

// A family is the algorithms that share a type of key. batch.lua has the numbers.
type family byte

const (
	buckets family = iota + 1
	windows
	slots
)

func familyOf(a flow.Algorithm) family {
	switch a {
	case flow.TokenBucket, flow.LeakyBucket:
		return buckets
	case flow.Concurrency:
		return slots
	}
	return windows
}

const doubleSize = 8

func appendDoubles(b []byte, values ...float64) []byte {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
	}
	return b
}

func double(s string, i int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64([]byte(s[doubleSize*i:][:doubleSize])))
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// header starts the first argument of every script.
func (s *Store) header(b []byte, values ...float64) []byte {
	return appendDoubles(appendDoubles(b, float64(s.now().UnixMicro())), values...)
}

// The sizes that batch.lua reads and writes, in bytes.
const (
	headerSize = 3 * doubleSize
	opSize     = 12 + 2*doubleSize
	resultSize = resultFields * doubleSize
)

// encode writes the two arguments of batch.lua, in little-endian order.
//
// The first has three doubles: the caller's clock, the TTL margin, and an epoch for
// new keys. Each op follows: a byte for the verb and one for how many ops are linked
// after it, a uint16 for its key, a uint32 each for the positions of its limit and its
// extra fields in the second argument, and doubles for the cost and the longest wait.
// Keys and positions count from 1.
func (s *Store) encode(ops []driver.Op) *eval {
	e := newEval(s.batch, len(ops), 2)
	fixed := s.header(make([]byte, 0, headerSize+opSize*len(ops)), s.margin.Seconds(), float64(ledger.NewEpoch()))
	var (
		extras       []byte
		keys         = make(map[keyName]int, len(ops))
		limits       = map[driver.Limit]int{}
		key, limitAt int
		linked       int
	)
	for i := range ops {
		op := &ops[i]
		if i == 0 || op.Key != ops[i-1].Key || op.Limit != ops[i-1].Limit {
			key = keys[nameOf(op)]
			if key == 0 {
				key = len(keys) + 1
				keys[nameOf(op)] = key
				e.args = append(e.args, s.key(op))
			}
		}
		if i == 0 || op.Limit != ops[i-1].Limit {
			limitAt = limits[op.Limit]
			if limitAt == 0 {
				limitAt = len(extras) + 1
				limits[op.Limit] = limitAt
				extras = appendLimit(extras, op.Limit)
			}
		}
		extraAt := 0
		if hasExtra(op) {
			extraAt = len(extras) + 1
			extras = appendExtra(extras, op)
		}
		if linked == 0 {
			linked = driver.LinkedRun(ops[i:])
		}
		linked--
		fixed = binary.LittleEndian.AppendUint16(append(fixed, verbOf(op), byte(linked)), uint16(key))
		fixed = binary.LittleEndian.AppendUint32(fixed, uint32(limitAt))
		fixed = binary.LittleEndian.AppendUint32(fixed, uint32(extraAt))
		fixed = appendDoubles(fixed, float64(op.Cost), micros(op.Patience))
	}
	e.args[keyCountArg] = len(keys)
	e.args = append(e.args, fixed, extras)
	return e
}

// keyName tells keys apart without making their full names.
type keyName struct {
	key    string
	family family
}

func nameOf(op *driver.Op) keyName { return keyName{op.Key, familyOf(op.Limit.Algorithm)} }

// slidingTicks is how many ticks a sliding window has in its period.
const slidingTicks = 10

func appendLimit(b []byte, l driver.Limit) []byte {
	f, per, kind := familyOf(l.Algorithm), micros(l.Per), 0.0
	switch l.Algorithm {
	case flow.LeakyBucket, flow.FixedWindow:
		kind = 1
	case flow.SlidingWindow:
		kind = slidingTicks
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

var errReply = errors.New("a script's reply has the wrong form")

// decode fills in a result for each op.
func decode(ops []driver.Op, cmd *redis.Cmd, results []driver.Result) error {
	reply, err := cmd.Slice()
	if err != nil {
		return err
	}
	if len(reply) == 0 {
		return errReply
	}
	packed, _ := reply[0].(string)
	failures := reply[1:]
	for i := 0; i < len(ops); {
		if len(failures) >= 2 && failures[0] == int64(i+1) {
			message, _ := failures[1].(string)
			n := driver.LinkedRun(ops[i:])
			fail(results[i:i+n], "script: "+message)
			failures, i = failures[2:], i+n
			continue
		}
		if len(packed) < resultSize {
			return errReply
		}
		decodeResult(&results[i], packed, &ops[i])
		packed, i = packed[resultSize:], i+1
	}
	return nil
}

func fail(results []driver.Result, message string) {
	for i := range results {
		results[i] = driver.Result{Err: message}
	}
}

// The doubles of a result, in order.
const (
	okField = iota
	grantedField
	markField
	spanField
	epochField
	refundsField
	waitField
	usedField
	remainingField
	resetField
	limitField
	totalField
	resultFields
)

func decodeResult(r *driver.Result, s string, op *driver.Op) {
	r.OK, r.Granted, r.Wait = double(s, okField) == 1, int64(double(s, grantedField)), duration(double(s, waitField))
	r.Usage = flow.Usage{
		Used: int(min(double(s, usedField), flow.MaxLimit)), Remaining: int(double(s, remainingField)),
		Reset: duration(double(s, resetField)), Limit: int(double(s, limitField)), Per: op.Limit.Per,
	}
	granted := r.OK && (op.Verb == driver.Take || op.Verb == driver.Lease)
	if op.Limit.Algorithm == flow.Concurrency {
		if granted {
			r.Ticket.Holder = op.Ticket.Holder
		}
		return
	}
	epoch, refunds := int64(double(s, epochField)), int64(double(s, refundsField))
	r.History = driver.History{Life: ledger.Life(epoch), Credits: refunds, Total: int64(min(double(s, totalField), farOff))}
	if granted {
		r.Ticket = driver.Ticket{Mark: int64(min(double(s, markField), farOff)), Span: double(s, spanField), Epoch: epoch, Refunds: refunds}
	}
}

// farOff is where times saturate, short of driver.Never.
const farOff = 1 << 62

func duration(micros float64) time.Duration {
	if math.IsInf(micros, 1) {
		return driver.Never
	}
	return time.Duration(max(0, min(micros*float64(time.Microsecond), farOff)))
}
