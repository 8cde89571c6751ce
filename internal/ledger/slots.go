package ledger

import (
	"maps"
	"math"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter"
)

// slots is a concurrency limit whose holders have names and expire, as those in
// other processes must.
type slots struct {
	held, queue map[string]int64 // when each expires
	next        int64            // nothing expires before this
}

func newSlots() *slots {
	return &slots{held: map[string]int64{}, queue: map[string]int64{}, next: math.MaxInt64}
}

func (s *slots) expire(now int64) {
	if now < s.next {
		return
	}
	s.next = math.MaxInt64
	expired := func(_ string, at int64) bool {
		if at > now {
			s.next = min(s.next, at)
		}
		return at <= now
	}
	maps.DeleteFunc(s.held, expired)
	maps.DeleteFunc(s.queue, expired)
}

func (s *slots) do(now int64, op *driver.Op) driver.Result {
	s.expire(now)
	holder, limit := op.Ticket.Holder, op.Limit.Limit
	r := driver.Result{OK: true}
	switch {
	case op.Verb == driver.Refund:
		delete(s.held, holder)
		delete(s.queue, holder)
	case op.Verb == driver.Reset:
	case op.Verb == driver.Charge || s.fits(now, op):
		delete(s.queue, holder)
		s.put(s.held, holder, now+int64(op.TTL))
		if op.Verb == driver.Take {
			r.Ticket.Holder = holder
		}
	case limit == 0:
		r = driver.Result{Wait: meter.Never}
	default:
		r = driver.Result{Wait: 1}
		if op.Patience > 0 {
			s.put(s.queue, holder, now+int64(op.Patience))
		}
	}
	r.Usage = s.usage(now, limit)
	return r
}

func (s *slots) fits(now int64, op *driver.Op) bool {
	s.expire(now)
	_, holds := s.held[op.Ticket.Holder]
	return holds || len(s.held)+s.ahead(op.Ticket.Holder) < op.Limit.Limit
}

func (s *slots) put(into map[string]int64, holder string, until int64) {
	into[holder], s.next = until, min(s.next, until)
}

func (s *slots) ahead(holder string) (n int) {
	for other := range s.queue {
		if other < holder {
			n++
		}
	}
	return n
}

func (s *slots) usage(now int64, limit int) flow.Usage {
	s.expire(now)
	return flow.Usage{Limit: limit, Used: len(s.held), Remaining: max(0, limit-len(s.held))}
}

func (s *slots) idle(now int64) bool {
	s.expire(now)
	return len(s.held)+len(s.queue) == 0
}
