package storetest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/rule"
)

// long is a period in which nothing recovers while a test runs.
const long = rule.MaxDuration

// rates are the algorithms that can admit their whole limit at once.
func rates() []flow.Algorithm {
	return []flow.Algorithm{flow.TokenBucket, flow.FixedWindow, flow.SlidingWindow, flow.SlidingLog}
}

// op uses one key for each algorithm.
func op(verb driver.Verb, a flow.Algorithm, limit int, per time.Duration, cost int64) driver.Op {
	return driver.Op{Verb: verb, Key: string(a), Cost: cost, Limit: driver.LimitOf(flow.Spec{Algorithm: a, Limit: limit, Per: per})}
}

func refund(of driver.Op, ticket driver.Ticket) driver.Op {
	return driver.Op{Verb: driver.Refund, Key: of.Key, Limit: of.Limit, Ticket: ticket}
}

func slot(verb driver.Verb, limit int, holder string) driver.Op {
	o := op(verb, flow.Concurrency, limit, 0, 1)
	o.Ticket.Holder, o.TTL = holder, time.Hour
	return o
}

func admitted(results []driver.Result) (n int) {
	for _, r := range results {
		if r.OK {
			n++
		}
	}
	return n
}

func admitsExactlyTheLimit(s suite) {
	for _, a := range append(rates(), flow.Concurrency, flow.LeakyBucket) {
		var (
			wg    sync.WaitGroup
			total atomic.Int64
		)
		for caller := range 8 {
			wg.Go(func() {
				ops := slices.Repeat([]driver.Op{op(driver.Take, a, 1000, long, 1)}, driver.MaxBatch)
				for i := 0; a == flow.Concurrency && i < len(ops); i++ {
					ops[i] = slot(driver.Take, 1000, fmt.Sprintf("%dx%d", caller, i))
				}
				results, err := s.store.Do(s.Context(), ops)
				assert.NoError(s, err)
				total.Add(int64(admitted(results)))
			})
		}
		wg.Wait()
		if a == flow.LeakyBucket {
			assert.EqualValues(s, 1, total.Load(), a)
		} else {
			assert.EqualValues(s, 1000, total.Load(), a)
		}
	}
}

func batchRunsInOrder(s suite) {
	assert.Empty(s, s.batch())
	var ops []driver.Op
	for range 3 {
		for _, a := range rates() {
			for _, key := range []string{"a", "A", "{a}", "{}", "a b\n*"} {
				o := op(driver.Take, a, 5, long, 2)
				o.Key += key
				ops = append(ops, o)
			}
		}
	}
	for i, r := range s.batch(ops...) {
		round := i / (len(ops) / 3)
		used := min(4, 2*(round+1))
		assert.Equal(s, round < 2, r.OK, i)
		assert.Positive(s, r.Usage.Reset, i)
		assert.Equal(s, flow.Usage{Limit: 5, Per: long, Used: used, Remaining: 5 - used, Reset: r.Usage.Reset, Refill: r.Usage.Refill}, r.Usage, i)
		assert.True(s, 0 < r.Usage.Refill && r.Usage.Refill <= r.Usage.Reset, i)
	}
}

func neverFits(s suite) {
	ops := []driver.Op{slot(driver.Take, 0, "a")}
	for _, a := range append(rates(), flow.LeakyBucket) {
		ops = append(ops, op(driver.Take, a, 0, long, 0), op(driver.Take, a, 5, long, 6))
	}
	for i, r := range s.batch(ops...) {
		assert.False(s, r.OK, i)
		assert.Equal(s, driver.Never, r.Wait, i)
		assert.Zero(s, r.Usage.Used, i)
	}
}

func waits(s suite) {
	for _, a := range []flow.Algorithm{flow.TokenBucket, flow.LeakyBucket, flow.SlidingLog} {
		hasty := op(driver.Take, a, 1, time.Hour, 1)
		patient := hasty
		patient.Patience = 150 * time.Minute
		for i, r := range s.batch(hasty, hasty, patient, patient, patient) {
			assert.Equal(s, []bool{true, false, true, true, false}[i], r.OK, "%s %d", a, i)
			assert.InDelta(s, []float64{0, 60, 60, 120, 180}[i], r.Wait.Minutes(), 1, "%s %d", a, i)
		}
	}
}

func recovers(s suite) {
	for _, a := range append(rates(), flow.LeakyBucket) {
		o := op(driver.Take, a, 1, 20*time.Millisecond, 1)
		assert.True(s, s.do(o).OK, a)
		s.until("a token is back", func() bool { return s.do(o).OK })
	}
}

func refundChargeReset(s suite) {
	for _, a := range rates() {
		take := op(driver.Take, a, 10, long, 6)
		ticket := s.do(take).Ticket
		assert.InDelta(s, 6, ticket.Span, 1e-6, a)
		ticket.Span = 4
		assert.Equal(s, 2, s.do(refund(take, ticket)).Usage.Used, a)

		debt := s.do(op(driver.Charge, a, 10, long, 11)).Usage
		assert.Equal(s, []int{13, 0}, []int{debt.Used, debt.Remaining}, a)
		assert.False(s, s.do(op(driver.Take, a, 10, long, 1)).OK, a)
		assert.Equal(s, 13, s.do(op(driver.Read, a, 10, long, 1)).Usage.Used, a)

		s.do(op(driver.Reset, a, 10, long, 0))
		assert.Zero(s, s.do(refund(take, ticket)).Usage.Used, a)
		assert.Equal(s, 1, admitted(s.batch(take, take)), "%s: a refund mints nothing", a)

		reset := op(driver.Reset, a, 10, long, 0)
		ticket = s.batch(reset, take, reset, take)[1].Ticket
		assert.Equal(s, 6, s.do(refund(take, ticket)).Usage.Used, "%s: a reset makes a ticket void", a)
	}
}

func secondLateRefund(s suite) {
	// The first charge takes 100 hours to refill, and the second 100 ms.
	const perHour, hours = 36_000, 100
	first := op(driver.Take, flow.TokenBucket, perHour, time.Hour, perHour*hours)
	first.Limit.Capacity = 2 * perHour * hours
	second, read := first, first
	second.Cost, read.Verb = 1, driver.Read
	results := s.batch(first, second)
	s.do(refund(first, results[0].Ticket))
	s.until("the bucket is full", func() bool { return s.do(read).Usage.Used == 0 })
	results = s.batch(first, refund(second, results[1].Ticket))
	assert.Equal(s, results[0].Usage.Used, results[1].Usage.Used, "it had refilled")
}

func refundUnderAReservation(s suite) {
	take := op(driver.Take, flow.LeakyBucket, 1, time.Hour, 1)
	take.Patience = 10 * time.Hour
	queue := s.batch(take, take, take)
	early, late := refund(take, queue[1].Ticket), refund(take, queue[2].Ticket)
	for i, r := range s.batch(early, late, early) {
		assert.Equal(s, i > 0, r.OK, i)
		assert.Equal(s, 3-i, r.Usage.Used, i)
	}
	early.Ticket = s.batch(take, take)[0].Ticket
	early.Ticket.Settled = true
	assert.Equal(s, 2, s.do(early).Usage.Used, "what a call did not need is always paid")
}

func limitChangeKeepsUse(s suite) {
	for _, a := range rates() {
		require.True(s, s.do(op(driver.Take, a, 10, long, 10)).OK, a)
		assert.Equal(s, 990, s.do(op(driver.Read, a, 1000, long, 0)).Usage.Remaining, a)
		assert.Equal(s, 10, s.do(op(driver.Peek, a, 7, long, 0)).Usage.Limit, "%s: reading moves nothing", a)

		assert.True(s, s.do(op(driver.Take, a, 1000, long, 990)).OK, a)
		assert.Equal(s, 1000, s.do(op(driver.Peek, a, 7, long, 0)).Usage.Limit, a)
		lowered := s.do(op(driver.Take, a, 10, long, 1))
		assert.False(s, lowered.OK, a)
		assert.LessOrEqual(s, lowered.Wait, long, "%s: old use is no debt at the new rate", a)
		assert.False(s, s.do(op(driver.Take, a, 1000, long, 1)).OK, "%s: raising again mints nothing", a)
	}
}

func mixedLimits(s suite) {
	for _, a := range append(rates(), flow.LeakyBucket) {
		larger, smaller, want := op(driver.Take, a, 50, long, 1), op(driver.Take, a, 20, long, 1), 50
		if a == flow.LeakyBucket {
			larger.Patience, want = long/50*4+time.Hour, 5
		}
		assert.Equal(s, want, admitted(s.batch(slices.Repeat([]driver.Op{larger, smaller}, 100)...)), a)
	}
}

func warmUp(s suite) {
	take := op(driver.Take, flow.TokenBucket, 30, long, 1)
	take.Limit.WarmUp = flow.MaxWait
	results := s.batch(slices.Repeat([]driver.Op{take}, 30)...)
	assert.Equal(s, 10, admitted(results))
	assert.Equal(s, 9, results[0].Usage.Remaining)
}

func readSaysTheWait(s suite) {
	for _, a := range append(rates(), flow.LeakyBucket) {
		take, read := op(driver.Take, a, 2, long, 2), op(driver.Read, a, 2, long, 1)
		assert.Zero(s, s.do(read).Wait, a)
		require.True(s, s.do(take).OK, a)
		take.Cost = 1
		results := s.batch(read, take, op(driver.Read, a, 2, long, 3))
		assert.InEpsilon(s, results[1].Wait, results[0].Wait, 1e-3, a)
		assert.Equal(s, driver.Never, results[2].Wait, a)
		assert.Equal(s, 2, results[2].Usage.Used, a)
	}
}

func leases(s suite) {
	for _, a := range []flow.Algorithm{flow.TokenBucket, flow.FixedWindow} {
		lease := op(driver.Lease, a, 100, long, 2)
		lease.Most = 60
		results := s.batch(lease, lease, lease)
		for i, r := range results {
			assert.Equal(s, []int64{60, 40, 0}[i], r.Granted, a)
			assert.Equal(s, i < 2, r.OK, a)
			assert.Equal(s, i < 2, r.Wait == 0, a)
		}
		assert.Equal(s, 40, s.do(refund(lease, results[1].Ticket)).Usage.Remaining, a)
	}
	ahead := op(driver.Lease, flow.TokenBucket, 24, 24*time.Hour, 1)
	ahead.Key, ahead.Limit.Capacity, ahead.Most, ahead.Patience = "ahead", 2, 100, 330*time.Minute
	r := s.do(ahead)
	assert.EqualValues(s, 7, r.Granted, "the burst, and five that are yet to be minted")
	assert.InDelta(s, 300, r.Wait.Minutes(), 1)
}

func largeNumbers(s suite) {
	const limit = flow.MaxLimit - 1
	for _, a := range []flow.Algorithm{flow.FixedWindow, flow.SlidingLog} {
		assert.Equal(s, 1, s.do(op(driver.Take, a, limit, long, limit-1)).Usage.Remaining, a)
		one := op(driver.Take, a, limit, long, 1)
		assert.Equal(s, 1, admitted(s.batch(one, one)), a)
	}
}

func slots(s suite) {
	inLine := slot(driver.Take, 2, "c")
	inLine.Patience = time.Hour
	for i, step := range []struct {
		op   driver.Op
		ok   bool
		used int
	}{
		{slot(driver.Take, 2, "a"), true, 1},
		{slot(driver.Take, 2, "b"), true, 2},
		{slot(driver.Take, 2, "b"), true, 2},
		{inLine, false, 2},
		{slot(driver.Reset, 2, ""), true, 2},
		{slot(driver.Refund, 2, "a"), true, 1},
		{slot(driver.Refund, 2, "a"), true, 1},
		{slot(driver.Take, 2, "d"), false, 1},
		{inLine, true, 2},
		{slot(driver.Charge, 2, "e"), true, 3},
		{slot(driver.Take, 4, "f"), true, 4},
		{slot(driver.Read, 4, ""), true, 4},
	} {
		r, limit := s.do(step.op), step.op.Limit.Limit
		assert.Equal(s, step.ok, r.OK, i)
		assert.Equal(s, flow.Usage{Limit: limit, Used: step.used, Remaining: max(0, limit-step.used)}, r.Usage, i)
	}
}

func slotsExpire(s suite) {
	const brief = 20 * time.Millisecond
	dead, renewed, waiter := slot(driver.Take, 2, "a"), slot(driver.Take, 2, "b"), slot(driver.Take, 2, "c")
	dead.TTL, renewed.TTL, waiter.TTL, waiter.Patience = brief, brief, brief, brief
	s.batch(dead, renewed, slot(driver.Charge, 2, "b"), waiter)
	s.until("the dead holder's slot is free", func() bool { return s.do(slot(driver.Take, 2, "d")).OK })
	assert.False(s, s.do(slot(driver.Take, 2, "e")).OK, "the renewed slot is still held")
}

func invalidOps(s suite) {
	good := op(driver.Take, flow.TokenBucket, 5, long, 1)
	for name, spoil := range map[string]func(*driver.Op){
		"verb":      func(o *driver.Op) { o.Verb = "steal" },
		"no key":    func(o *driver.Op) { o.Key = "" },
		"long key":  func(o *driver.Op) { o.Key = strings.Repeat("k", driver.MaxKey+1) },
		"algorithm": func(o *driver.Op) { o.Limit.Algorithm = "" },
		"limit":     func(o *driver.Op) { o.Limit.Limit = -1 },
		"period":    func(o *driver.Op) { o.Limit.Per = 0 },
		"capacity":  func(o *driver.Op) { o.Limit.Capacity = 0 },
		"cost":      func(o *driver.Op) { o.Cost = -1 },
		"patience":  func(o *driver.Op) { o.Patience = -1 },
		"span":      func(o *driver.Op) { o.Ticket.Span = -1 },
		"most":      func(o *driver.Op) { o.Verb = driver.Lease },
		"holder":    func(o *driver.Op) { *o = slot(driver.Take, 1, "") },
	} {
		bad := good
		spoil(&bad)
		_, err := s.store.Do(s.Context(), []driver.Op{good, bad})
		assert.ErrorIs(s, err, cluster.ErrInvalid, name)
	}
	_, err := s.store.Do(s.Context(), slices.Repeat([]driver.Op{good}, driver.MaxBatch+1))
	assert.ErrorIs(s, err, cluster.ErrInvalid)
	assert.Equal(s, 1, s.do(good).Usage.Used, "an invalid batch changes nothing")
}
