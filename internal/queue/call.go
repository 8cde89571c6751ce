package queue

import (
	"context"

	"github.com/weir-go/weir/internal/clock"
)

// Call is what a [Room] must know of a call that cannot go at once.
type Call struct {
	Clock  *clock.Clock
	Limits Limits
	// Needs lists the call's limits. Calls with the same limits list them in one order.
	Needs []Need
	// Usual is how long such calls take, or nil if the caller never learns that.
	Usual *Durations
	// Lookahead is how long before its turn a remote limit may be charged.
	Lookahead int64
}

// Need is what a call needs of one limit. It is plain data.
type Need struct {
	// ID stands for the limit and the key. Its bits must be evenly spread.
	ID   uint64
	Cost int64
	// MaxWait is how long this limit may hold the call up.
	MaxWait int64
	// Slots is the size of a concurrency limit, and 0 for a rate.
	Slots int64
	// Remote says that only Take can tell whether the limit has room.
	Remote bool
}

// Limits is the limits of one call, by their index in [Call.Needs].
type Limits interface {
	// Delay returns how long the call would wait for one limit if calls that cost
	// ahead in all went first. It returns meter.Never, or 1 for slots that are taken,
	// as a meter does. It must not block or use the room.
	Delay(i int, now, ahead int64) int64
	// Take charges all the limits or none.
	Take(ctx context.Context, t Turn) Answer
	// Spare returns, after a Take that admitted the call, how many more such calls the
	// remote limits seem to have room for.
	Spare() int64
	// Sleeping is called before the call first sleeps.
	Sleeping()
}

// Turn is one try at a call's limits. It is plain data.
type Turn struct {
	// At is the time to charge local limits as of.
	At int64
	// Lookahead is how much early a remote rate may be charged.
	Lookahead int64
	// First says that the call is first in its queue, and will ask again if refused.
	First bool
	// HandOn, if it is set, must be called between charging the local limits and asking
	// the store. It lets the next waiter go on during the round trip.
	HandOn func()
}

// Answer is the result of a try, or of a whole wait. The zero value admits the call.
// The compiler keeps up to four fields in registers, and a fifth costs a call about 40 ns.
type Answer struct {
	Refused bool
	// Limit is the index of the limit that refused.
	Limit int
	// Wait is how long the refusing limit would hold the call up, as Delay has it. An
	// admitted call must still sleep this long, for a remote limit that it took early.
	Wait int64
	// Final says that the refusal must not be waited out.
	Final bool
}

func refusal(limit int, wait int64) Answer { return Answer{Refused: true, Limit: limit, Wait: wait} }
