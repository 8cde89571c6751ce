// Package circuit is the state of one circuit breaker.
//
//	closed ──a threshold is reached──▶ open ──OpenFor passes──▶ half-open
//	   ▲                                ▲                          │ │
//	   │                                └──────a probe fails───────┘ │
//	   └─────────────────────all probes succeed──────────────────────┘
//
// # Parts
//
// While it is closed, a [Breaker] counts outcomes in a sliding window of ten
// buckets, and compares the counts with the rule's thresholds. From a trip until
// it closes again it has an outage, in which sony/gobreaker counts the probes. The
// open time grows by exponential backoff.
//
// Under a SlowRatio it also keeps the start of each running call, and scans those
// when the oldest is due to turn slow. So it sees calls that never return.
//
// A phase is one stay in one state. A [Ticket] names the phase that admitted its call.
//
// # Invariants
//
//   - A call counts only in the phase that admitted it.
//   - A call counts as slow once, from when it passes the threshold, however it ends.
//   - While the breaker is closed and no threshold is near, a call that succeeds
//     takes no lock and allocates nothing.
//   - A probe that never reports does not hold its place for good.
//   - There is no goroutine and no timer. What time alone causes happens when the
//     breaker is next used or read.
//
// Times are nanoseconds from a monotonic clock that runs at the pace of
// [time.Now], which gobreaker reads for itself.
package circuit
