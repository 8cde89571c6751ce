package redisstore

import (
	"math"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

// plainTakes reports whether take.lua can run a key's ops.
func (c chains) plainTakes(head int) bool {
	limit := &c.ops[head].Limit
	if familyOf(limit.Algorithm) != buckets || limit.WarmUp > 0 || limit.Limit == 0 {
		return false
	}
	for i := head; i >= 0; i = c.next[i] {
		if op := &c.ops[i]; op.Verb != driver.Take || op.Cost > int64(limit.Capacity) || op.Limit != *limit {
			return false
		}
	}
	return true
}

// bucket is a limit in the terms of bucket.lua.
type bucket struct{ limit, per, capacity, lead, slack float64 }

func bucketOf(l *driver.Limit) bucket {
	b := bucket{limit: float64(l.Limit), per: micros(l.Per), capacity: float64(l.Capacity), lead: float64(l.Capacity)}
	if l.Algorithm == flow.LeakyBucket {
		b.lead = 1
	}
	b.slack = min(b.limit/b.per*1e-3, 1e-6)
	return b
}

func (b *bucket) refill(tokens float64) float64 { return math.Ceil(max(0, tokens) * b.per / b.limit) }

// room returns the most that may be used for a call to go at once.
func (b *bucket) room(op *driver.Op) float64 {
	return b.capacity - min(float64(op.Cost), b.lead) + b.slack
}

// ceiling returns the most that may be used for a call to be admitted.
func (b *bucket) ceiling(op *driver.Op) float64 {
	return b.room(op) + math.Floor(micros(op.Patience))*b.limit/b.per
}

// encodeTakes writes doubles: the header, and for each key the number of its runs
// of like ops, the limit, period and capacity, and then each run's length, cost
// and ceiling.
func (s *Store) encodeTakes(c chains, heads []int) *eval {
	e := newEval(s.scripts[takes], len(heads), 1)
	arg := s.opsHeader(56 * len(heads))
	for _, head := range heads {
		e.args = append(e.args, s.key(&c.ops[head]))
		b, start, runs := bucketOf(&c.ops[head].Limit), len(arg), 0
		arg = appendDoubles(arg, 0, b.limit, b.per, b.capacity)
		for i := head; i >= 0; runs++ {
			first, length := &c.ops[i], 0
			for ; i >= 0 && c.ops[i].Cost == first.Cost && c.ops[i].Patience == first.Patience; i = c.next[i] {
				length++
			}
			arg = appendDoubles(arg, float64(length), float64(first.Cost), b.ceiling(first))
		}
		appendDoubles(arg[:start], float64(runs))
	}
	e.args = append(e.args, arg)
	return e
}

const takesSize = 4 * 8

// decodeTakes reads each key's time, use, epoch and refunds from before its ops,
// and repeats the script's sums. It returns the keys that the script left alone,
// which have a time of -1.
func (c chains) decodeTakes(heads []int, cmd *redis.Cmd, results []driver.Result) (left []int, err error) {
	reply, err := cmd.Text()
	if err != nil {
		return nil, err
	}
	if len(reply) != takesSize*len(heads) {
		return nil, errReply
	}
	for n, head := range heads {
		key := reply[n*takesSize:]
		now, used, b := double(key, 0), double(key, 1), bucketOf(&c.ops[head].Limit)
		if now < 0 {
			left = append(left, head)
			continue
		}
		ticket := driver.Ticket{Epoch: int64(double(key, 2)), Refunds: int64(double(key, 3))}
		for i := head; i >= 0; i = c.next[i] {
			used = b.take(&results[i], &c.ops[i], ticket, now, used)
		}
	}
	return left, nil
}

// take returns what is used after an op.
func (b *bucket) take(r *driver.Result, op *driver.Op, t driver.Ticket, now, used float64) float64 {
	r.OK, r.Wait = used <= b.ceiling(op), duration(b.refill(used-b.room(op)))
	if r.OK {
		t.Span = float64(op.Cost)
		used += t.Span
		t.Mark = int64(min(now+b.refill(used), farOff))
		r.Ticket = t
	}
	whole := max(0, math.Ceil(used-b.slack))
	r.Usage = flow.Usage{
		Limit: op.Limit.Limit, Per: op.Limit.Per, Reset: duration(b.refill(used)),
		Used: int(min(whole, flow.MaxLimit)), Remaining: int(max(0, b.capacity-whole)),
	}
	return used
}
