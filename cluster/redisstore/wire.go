package redisstore

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

// A family is the algorithms that share a script and a type of key.
type family int

const (
	buckets family = iota
	windows
	slots
	takes // the buckets that take.lua can run
	families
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

// chains links the ops of each key, in order.
type chains struct {
	ops   []driver.Op
	heads []int // the first op of each key
	next  []int // the next op on the same key, or -1
}

func chain(ops []driver.Op) chains {
	links := make([]int, 2*len(ops))
	c := chains{ops: ops, heads: links[len(ops):len(ops)], next: links[:len(ops)]}
	tails := make(map[string]int, len(ops))
	for i := range ops {
		if tail, seen := tails[ops[i].Key]; seen && ops[tail].Limit.Algorithm == ops[i].Limit.Algorithm {
			c.next[tail] = i
		} else {
			c.heads = append(c.heads, i)
		}
		c.next[i], tails[ops[i].Key] = -1, i
	}
	return c
}

// group is the keys that go in one script.
type group struct {
	family family
	heads  []int
}

func (c chains) group(heads []int, sharded, quick bool) (groups []group) {
	for n, head := range heads {
		f := familyOf(c.ops[head].Limit.Algorithm)
		if quick && c.plainTakes(head) {
			f = takes
		}
		if sharded {
			groups = append(groups, group{f, heads[n : n+1]})
			continue
		}
		i := slices.IndexFunc(groups, func(g group) bool { return g.family == f })
		if i < 0 {
			i, groups = len(groups), append(groups, group{f, make([]int, 0, len(heads)-n)})
		}
		groups[i].heads = append(groups[i].heads, head)
	}
	return groups
}

func appendDoubles(b []byte, values ...float64) []byte {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
	}
	return b
}

func double(s string, i int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64([]byte(s[8*i : 8*i+8])))
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// header starts the first argument of every script.
func (s *Store) header(b []byte, values ...float64) []byte {
	return appendDoubles(appendDoubles(b, float64(s.now().UnixMicro())), values...)
}

// opsHeader starts that of a script that runs ops, with room for more bytes: the
// caller's clock, the TTL margin, and an epoch for new keys.
func (s *Store) opsHeader(room int) []byte {
	return s.header(make([]byte, 0, 24+room), s.margin.Seconds(), float64(rand.Int64N(1<<52)))
}

// encode writes a script's two arguments, of little-endian doubles unless said
// otherwise. Positions count from 1.
//
// The first has the header, and then for each key the
// number of its ops, the position of the next key, and the ops. The second has
// the limits that the ops point to.
func (s *Store) encode(c chains, g group) *eval {
	heads := g.heads
	e := newEval(s.scripts[g.family], len(heads), 2)
	var (
		ops    = s.opsHeader(41 * len(heads))
		limits []byte
		last   driver.Limit
	)
	for _, head := range heads {
		e.args = append(e.args, s.key(&c.ops[head]))
		start, count := len(ops), 0
		ops = appendDoubles(ops, 0, 0)
		for i := head; i >= 0; i, count = c.next[i], count+1 {
			if op := &c.ops[i]; op.Limit != last {
				limits, last = appendLimit(limits, op.Limit), op.Limit
			}
			ops = appendOp(ops, &c.ops[i], len(limits)-limitSize+1)
		}
		appendDoubles(ops[:start], float64(count), float64(len(ops)+1))
	}
	e.args = append(e.args, ops, limits)
	return e
}

const limitSize = 5 * 8

func appendLimit(b []byte, l driver.Limit) []byte {
	per, kind := micros(l.Per), 0.0
	switch l.Algorithm {
	case flow.LeakyBucket, flow.FixedWindow:
		kind = 1
	case flow.SlidingWindow:
		kind = 10
	}
	if familyOf(l.Algorithm) == windows {
		per = math.Ceil(per) // ticks are whole
	}
	return appendDoubles(b, float64(l.Limit), per, float64(l.Capacity), micros(l.WarmUp), kind)
}

// settleVerb is the refund of a settled ticket.
const settleVerb = 8

// appendOp writes a byte for the verb, the position of the limit, the cost and
// the patience. The verb's top bit says that four more numbers follow, and a
// holder after a byte for its length.
func appendOp(b []byte, op *driver.Op, limitAt int) []byte {
	verb := byte(1 + slices.Index([]driver.Verb{
		driver.Take, driver.Lease, driver.Refund, driver.Charge, driver.Read, driver.Peek, driver.Reset,
	}, op.Verb))
	var first float64
	switch {
	case op.Limit.Algorithm == flow.Concurrency:
		first = math.Ceil(micros(op.TTL))
	case op.Verb == driver.Lease:
		first = float64(op.Most)
	case op.Verb == driver.Refund:
		first = float64(op.Ticket.Mark)
		if op.Ticket.Settled {
			verb = settleVerb
		}
	default:
		return appendDoubles(append(b, verb), float64(limitAt), float64(op.Cost), micros(op.Patience))
	}
	b = appendDoubles(append(b, verb|0x80), float64(limitAt), float64(op.Cost), micros(op.Patience), first)
	b = appendDoubles(b, op.Ticket.Span, float64(op.Ticket.Epoch), float64(op.Ticket.Refunds))
	return append(append(b, byte(len(op.Ticket.Holder))), op.Ticket.Holder...)
}

const resultSize = 11 * 8

var errReply = errors.New("a script's reply has the wrong form")

func (c chains) decode(heads []int, cmd *redis.Cmd, results []driver.Result) error {
	reply, err := cmd.Slice()
	if err != nil {
		return err
	}
	if len(reply) == 0 {
		return errReply
	}
	packed, _ := reply[0].(string)
	failures := reply[1:]
	for n, head := range heads {
		if len(failures) >= 2 && failures[0] == int64(n+1) {
			message, _ := failures[1].(string)
			c.fail(head, "script: "+message, results)
			failures = failures[2:]
			continue
		}
		for i := head; i >= 0; i = c.next[i] {
			if len(packed) < resultSize {
				return errReply
			}
			results[i], packed = decodeResult(packed, &c.ops[i]), packed[resultSize:]
		}
	}
	return nil
}

func (c chains) fail(head int, message string, results []driver.Result) {
	for i := head; i >= 0; i = c.next[i] {
		results[i] = driver.Result{Err: message}
	}
}

func decodeResult(s string, op *driver.Op) driver.Result {
	r := driver.Result{
		OK: double(s, 0) == 1, Granted: int64(double(s, 1)), Wait: duration(double(s, 6)),
		Usage: flow.Usage{
			Used: int(min(double(s, 7), flow.MaxLimit)), Remaining: int(double(s, 8)),
			Reset: duration(double(s, 9)), Limit: int(double(s, 10)), Per: op.Limit.Per,
		},
	}
	switch {
	case !r.OK || op.Verb != driver.Take && op.Verb != driver.Lease:
	case op.Limit.Algorithm == flow.Concurrency:
		r.Ticket.Holder = op.Ticket.Holder
	default:
		r.Ticket = driver.Ticket{
			Mark: int64(min(double(s, 2), farOff)), Span: double(s, 3),
			Epoch: int64(double(s, 4)), Refunds: int64(double(s, 5)),
		}
	}
	return r
}

// farOff is where times saturate, short of driver.Never.
const farOff = 1 << 62

func duration(micros float64) time.Duration {
	if math.IsInf(micros, 1) {
		return driver.Never
	}
	return time.Duration(min(micros*float64(time.Microsecond), farOff))
}
