// Package queue makes calls wait for their limits. It is the only code that does.
//
// A waiting call has been charged nothing. When its turn comes it takes from all its
// limits at once, on its own goroutine, and then wakes the next. So a call that gives
// up has nothing to give back, and one that was held up by one limit cannot later
// burst past another.
//
// # Parts
//
// A [Room] holds the waiters of one guard or limiter. It knows a limit, or one key of
// a keyed limit, by an ID, and asks the call's [Limits] about the rest.
//
// Calls that may wait for the same limits form a group, in order of arrival. Only a group's
// head is ever active. The group stands in the queue of the one limit that blocks its
// head, and that queue is ordered by the arrival of the heads:
//
//	group (alice, api): a1 a2 a3 ──▶ queue of the key alice
//	group (bob, api):   b1 b2    ──▶ queue of the limit api ◀── group (carol, api): c1
//
// Here alice has used up her own key, and holds up no one at api. When her key has
// room, her group moves to the queue of api, ahead of the calls that came after a1.
//
// # Invariants
//
//   - A call takes from a limit only if that leaves enough for the earlier calls in
//     the limit's queue.
//   - A group holds up others only at the limit that blocks it. The exception keeps two
//     busy limits from starving a call that needs both: see group.moveTo.
//   - A call is refused at once only on a lower bound of its wait.
//   - A timer that fires late costs no throughput: the call is charged as of the time
//     when it was due, up to maxLag ago. A store keeps its own time, so there a call is
//     charged up to [Call.Lookahead] early, and sleeps the rest.
//   - No lock is held while a limit is charged, and there is no goroutine.
//
// Times are nanoseconds on the caller's clock.
package queue
