package driver

import (
	"math"
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/invalid"
)

const (
	// MaxBatch bounds the ops in one call of a store's Do.
	MaxBatch = 256
	// MaxKey bounds an op's key and a ticket's holder, in bytes.
	MaxKey = 128
)

// Never is the wait of a call that can never fit: the limit is 0, or the cost is
// more than the limit holds.
const Never time.Duration = math.MaxInt64

// Verb says what an [Op] does.
type Verb string

// The verbs. All but Read and Peek move the key to the op's limit, and keep
// what it has used.
const (
	// Take charges Cost, unless the call would wait longer than Patience. Under
	// Concurrency it gives Ticket.Holder a slot for TTL. A holder that is refused
	// keeps a place in line for Patience, and the line is in order of name.
	Take Verb = "take"
	// Lease charges as many tokens as it can, from Cost to Most. A window's
	// all come from one tick, and a bucket's are those minted within Patience. It is
	// for token buckets and fixed windows.
	Lease Verb = "lease"
	// Refund gives back Ticket, as far as it has not recovered anyway. It is not
	// OK while a later reservation stands on it. Under Concurrency it removes
	// Ticket.Holder from its slot or from the line.
	Refund Verb = "refund"
	// Charge adds Cost whether it fits or not. Under Concurrency it gives
	// Ticket.Holder a slot for TTL, which is how a slot is renewed.
	Charge Verb = "charge"
	// Read returns the usage under the op's limit, and under a rate the Wait that
	// a Take of Cost would get.
	Read Verb = "read"
	// Peek returns the usage under the limit that the key was last under, or
	// the op's when it has none. Concurrency keeps no limit, and uses the op's.
	Peek Verb = "peek"
	// Reset forgets what was used, and makes earlier tickets void. Holders keep
	// their slots.
	Reset Verb = "reset"
	// Restore raises a rate's use to Cost, if it is less. A window dates what it adds
	// so that it expires in TTL. A calendar ignores it if its period ends more than
	// 12 hours after that. Only a store that returns a [History] is sent one.
	Restore Verb = "restore"
)

// Limit is the part of a [flow.Spec] that a store needs, with the defaults
// filled in. It is plain data. Make one with [LimitOf].
type Limit struct {
	Algorithm flow.Algorithm `json:"algorithm"`
	Limit     int            `json:"limit"`
	Per       time.Duration  `json:"per,omitempty"`
	// Period and TimeZone are those of a calendar, which goes by the store's clock.
	Period   flow.Period `json:"period,omitempty"`
	TimeZone string      `json:"time_zone,omitempty"`
	// Capacity is a bucket's burst, or else the limit.
	Capacity int           `json:"capacity"`
	WarmUp   time.Duration `json:"warm_up,omitempty"`
}

// LimitOf returns the limit of a valid spec.
func LimitOf(s flow.Spec) Limit {
	s = s.WithDefaults()
	return Limit{
		Algorithm: s.Algorithm, Limit: s.Limit, Per: s.Per, Period: s.Period, TimeZone: s.TimeZone,
		Capacity: s.Capacity(), WarmUp: s.WarmUp,
	}
}

// IsBucket reports whether the algorithm is a token or a leaky bucket.
func (l Limit) IsBucket() bool {
	return l.Algorithm == flow.TokenBucket || l.Algorithm == flow.LeakyBucket
}

func (l Limit) spec() flow.Spec {
	s := flow.Spec{Algorithm: l.Algorithm, Limit: l.Limit, Per: l.Per, Period: l.Period, TimeZone: l.TimeZone, WarmUp: l.WarmUp}
	if l.IsBucket() && l.Limit > 0 {
		s.Burst = &l.Capacity
	}
	return s
}

func (l Limit) validate() error {
	spec := l.spec()
	f := spec.Validate()
	if len(f) == 0 && LimitOf(spec) != l {
		return invalid.Errorf("limit %+v lacks its algorithm or time zone, or has the wrong capacity", l)
	}
	return invalid.Fields("limit", field.Faults(f))
}

// Op is one step on one key. It is plain data.
type Op struct {
	Verb Verb `json:"verb"`
	// Key is 1 to MaxKey bytes. It is always used with one algorithm and period.
	Key   string `json:"key"`
	Limit Limit  `json:"limit"`
	// Cost is in tokens, and Most is the largest Lease.
	Cost int64 `json:"cost,omitempty"`
	Most int64 `json:"most,omitempty"`
	// Patience is the longest wait that the caller accepts. A calendar charges no call
	// ahead, so under one it is 0.
	Patience time.Duration `json:"patience,omitempty"`
	// TTL is how long a slot lasts without being renewed, or restored use counts.
	TTL time.Duration `json:"ttl,omitempty"`
	// Ticket is what a Refund gives back. Under Concurrency it names the holder.
	Ticket Ticket `json:"ticket,omitzero"`
	// Linked joins a Take to the next op, also a Take: they are for one call. If one of
	// a run of linked ops is refused, a store should charge none, and answer those
	// that fit with a Wait of 0 and not OK. A store may ignore the link, as it must for
	// keys on different servers. The instance then gives back what was charged.
	Linked bool `json:"linked,omitempty"`
}

// LinkedRun returns how many ops, from the first of a valid batch, are for one call.
func LinkedRun(ops []Op) int {
	n := 1
	for ops[n-1].Linked {
		n++
	}
	return n
}

// Ticket is the proof of a charge. It is plain data.
type Ticket struct {
	// Mark places the charge. Only the store that issued it can read it.
	Mark int64 `json:"mark,omitempty"`
	// Epoch tells the key from what it was before a Reset, or before it expired.
	Epoch int64 `json:"epoch,omitempty"`
	// Refunds counts a bucket's refunds before this charge. Later ones can make it
	// refill sooner than Mark says, and what has refilled is not given back.
	Refunds int64 `json:"refunds,omitempty"`
	// Span is the tokens that were charged. Lower it for a partial refund.
	Span float64 `json:"span,omitempty"`
	// Settled marks the refund of a call that went ahead and needed less. No
	// later reservation holds it back.
	Settled bool `json:"settled,omitempty"`
	// Holder names a slot. The caller picks it, from ASCII digits and lower-case
	// letters.
	Holder string `json:"holder,omitempty"`
}

// Result answers an [Op]. It is plain data.
type Result struct {
	// OK is false for a refusal.
	OK bool `json:"ok,omitempty"`
	// Wait is how long the call must wait before it goes ahead. On a refusal it
	// is how long it would have had to wait, or [Never]. A full concurrency limit
	// cannot know, and says 1.
	Wait time.Duration `json:"wait,omitempty"`
	// Granted is the size of a lease.
	Granted int64 `json:"granted,omitempty"`
	// Ticket is set when Take or Lease is OK.
	Ticket Ticket `json:"ticket,omitzero"`
	// Usage is the key's, after the op.
	Usage flow.Usage `json:"usage"`
	// History is optional, and only for rates.
	History History `json:"history,omitzero"`
	// Err is set when this op failed, as on one dead shard. The other fields
	// then mean nothing.
	Err string `json:"err,omitempty"`
}

// History lets an instance tell that a store has lost a key, or gone back to an
// older copy of it. A store that returns one must keep a key until every
// Usage.Reset that it has reported for it has passed, even after a Refund or a
// Reset. With the zero value, losses go unnoticed. It is plain data.
type History struct {
	// Life is a random number, not 0, that the key gets when it is created.
	Life int64 `json:"life"`
	// Credits counts the changes in this life that gave use back, such as refunds.
	// Total rises with each charge, and falls only when Credits rises, or for a bucket by
	// a rounding of 1. A store that cannot go back in time leaves both 0.
	Credits int64 `json:"credits,omitempty"`
	Total   int64 `json:"total,omitempty"`
}

// Validate returns an error that matches cluster.ErrInvalid unless a store can run
// the batch.
func Validate(ops []Op) error {
	if len(ops) > MaxBatch {
		return invalid.Errorf("batch has %d ops, want at most %d", len(ops), MaxBatch)
	}
	for i := range ops {
		if i == 0 || ops[i].Limit != ops[i-1].Limit {
			if err := ops[i].Limit.validate(); err != nil {
				return err
			}
		}
		if err := ops[i].validate(); err != nil {
			return err
		}
		if ops[i].Linked && (ops[i].Verb != Take || i+1 == len(ops) || ops[i+1].Verb != Take) {
			return invalid.Errorf("op %d is linked, want it and the next to be takes", i)
		}
	}
	return nil
}

// maxSpan allows for a warm-up, under which a token costs up to three.
const maxSpan = 3 * float64(flow.MaxLimit)

func (t *Ticket) valid() bool {
	return t.Mark >= 0 && t.Span >= 0 && t.Span <= maxSpan && len(t.Holder) <= MaxKey
}

func (op *Op) validate() error {
	switch {
	case op.Key == "" || len(op.Key) > MaxKey:
		return invalid.Errorf("key has %d bytes, want 1 to %d", len(op.Key), MaxKey)
	case op.Cost < 0 || op.Cost > flow.MaxLimit:
		return invalid.Errorf("cost is %d, want 0 to %d", op.Cost, int64(flow.MaxLimit))
	case op.Patience < 0 || op.Patience > flow.MaxWait:
		return invalid.Errorf("patience is %s, want 0 to %s", op.Patience, flow.MaxWait)
	case op.Patience > 0 && op.Limit.Algorithm == flow.Calendar:
		return invalid.Errorf("patience is %s, want 0 under a calendar", op.Patience)
	case !op.Ticket.valid():
		return invalid.Errorf("ticket is not one that a store issued")
	}
	switch op.Verb {
	case Take, Charge:
		if op.Limit.Algorithm == flow.Concurrency && (op.Ticket.Holder == "" || op.TTL < time.Millisecond || op.TTL > MaxTTL) {
			return invalid.Errorf("a slot needs a holder, and a ttl of 1ms to %s", MaxTTL)
		}
	case Lease:
		if op.Limit.Algorithm != flow.TokenBucket && op.Limit.Algorithm != flow.FixedWindow {
			return invalid.Errorf("%s cannot be leased", op.Limit.Algorithm)
		}
		if op.Most < op.Cost || op.Most > flow.MaxLimit {
			return invalid.Errorf("most is %d, want %d to %d", op.Most, op.Cost, int64(flow.MaxLimit))
		}
	case Restore:
		if op.Limit.Algorithm == flow.Concurrency || op.TTL < 0 {
			return invalid.Errorf("only a rate can be restored, with a ttl of 0 or more")
		}
	case Refund, Read, Peek, Reset:
	default:
		return invalid.Errorf("verb %.40q is unknown", op.Verb)
	}
	return nil
}
