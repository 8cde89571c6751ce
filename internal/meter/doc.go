// Package meter holds the algorithms that package flow names.
//
// # Parts
//
// A [Meter] is a limit, and a [State] is what one caller has used of it. Keeping
// the two apart lets a million keys run against one meter. A [Limiter] pairs one
// state with its meter, and is safe for concurrent use.
//
//   - [Bucket] is the token bucket and the leaky bucket. Both are the generic cell
//     rate algorithm (GCRA): one int64 holds the theoretical arrival time (TAT),
//     at which the bucket is full again. A call moves it on by its cost, and fits
//     if that leaves it no more than the burst ahead of the clock.
//   - [WarmBucket] is GCRA with a warm-up: a cold token costs up to three.
//   - [Window] is the fixed window, the sliding window and the sliding log. All
//     three are a log of charges, rounded to a period, a tenth of one, or not at all.
//   - [Calendar] is a count for each day, week, month or year.
//   - [Slots] is a counting semaphore.
//
// # Invariants
//
//   - Check and charge are one step, and a refused call changes nothing.
//   - A refund returns only what has not recovered anyway. Otherwise a token could
//     be spent twice: once when it refilled, and once when it came back.
//   - A change of limit keeps what was used, even through a limit too small to
//     hold it. See [Surplus].
//   - Arithmetic is in integers, so no error builds up. It saturates, and never wraps.
//   - Nothing here reads a clock. Every time is an argument, in nanoseconds since
//     the Unix epoch, from a monotonic source. Times may arrive out of order, and
//     that never mints a token. Only a calendar's tracker looks at the system clock.
package meter
