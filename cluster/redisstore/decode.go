package redisstore

import (
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/ledger"
)

// decode fills in a result for each op.
func (b *batch) decode(cmd *redis.Cmd) error {
	ops, results := b.ops, b.results
	reply, err := cmd.Slice()
	if err != nil {
		return err
	}
	if len(reply) == 0 {
		return errReply
	}
	if clock, ok := reply[0].(int64); ok {
		return otherPeriod(clock * int64(time.Microsecond))
	}
	packed, _ := reply[0].(string)
	failures := reply[1:]
	for sent := int64(1); len(ops) > 0; {
		linked, times := span(ops)
		n := linked * times
		if len(failures) >= 2 && failures[0] == sent {
			message, _ := failures[1].(string)
			fail(results[:n], "script: "+message)
			failures = failures[2:]
		} else {
			packed, err = b.decodeStep(packed, ops[:n], results[:n])
		}
		if err != nil {
			return err
		}
		ops, results, sent = ops[n:], results[n:], sent+int64(linked)
	}
	return nil
}

// decodeStep returns the rest of the reply. The result of a take that repeats may
// stand for several, and is then that of the last.
func (b *batch) decodeStep(packed string, ops []driver.Op, results []driver.Result) (string, error) {
	for i := 0; i < len(ops); packed = packed[resultSize:] {
		if len(packed) < resultSize {
			return "", errReply
		}
		count := 1
		if ops[i].Verb == driver.Take {
			count = int(double(packed, countField))
		}
		if count < 1 || count > len(ops)-i {
			return "", errReply
		}
		last := i + count - 1
		decodeResult(&results[last], packed, &ops[i])
		if ops[i].Limit.Algorithm == flow.Calendar {
			results[last].Usage.Per = b.periods.of(&ops[i].Limit).Length()
		}
		for ; i < last; i++ {
			results[i] = without(results[last], &ops[i], last-i)
		}
		i++
	}
	return packed, nil
}

// without returns a take's result as it was before some more of the same.
func without(r driver.Result, op *driver.Op, later int) driver.Result {
	if !r.OK {
		return r
	}
	tokens := later * int(op.Cost)
	r.Usage.Used, r.Usage.Remaining = r.Usage.Used-tokens, r.Usage.Remaining+tokens
	if !op.Limit.IsBucket() {
		r.History.Total -= int64(tokens)
		return r
	}
	sooner := duration(float64(tokens) * micros(op.Limit.Per) / float64(op.Limit.Limit))
	r.Usage.Reset -= sooner
	r.Usage.Refill = min(r.Usage.Refill, r.Usage.Reset)
	r.Ticket.Mark -= sooner.Microseconds()
	r.History.Total = r.Ticket.Mark
	return r
}

func fail(results []driver.Result, message string) {
	for i := range results {
		results[i] = driver.Result{Err: message}
	}
}

// The doubles of a result, in order.
const (
	okField    = iota
	countField // the tokens of a lease, or the takes that the result stands for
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
	refillField
	resultFields

	resultSize = resultFields * doubleSize
)

func decodeResult(r *driver.Result, s string, op *driver.Op) {
	r.OK, r.Wait = double(s, okField) == 1, duration(double(s, waitField))
	if op.Verb == driver.Lease {
		r.Granted = int64(double(s, countField))
	}
	r.Usage = flow.Usage{
		Used: int(min(double(s, usedField), flow.MaxLimit)), Remaining: int(double(s, remainingField)),
		Reset: duration(double(s, resetField)), Limit: int(double(s, limitField)), Per: op.Limit.Per,
		Refill: duration(double(s, refillField)),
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
