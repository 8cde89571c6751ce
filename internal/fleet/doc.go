// Package fleet enforces cluster rules for one instance. It talks to the store,
// and keeps the limits while the store is down.
//
// # Parts
//
// A [Node] is the instance's membership. It has a [Limiter] for each rule, and a
// limiter has a [Resource] for each resource. A [Call] is one call's state.
//
// A call is decided in one of three ways:
//
//   - Exact: by the store. A session gathers the ops of concurrent calls into one
//     request while the last is in flight, as group commit does in a database.
//     [TakeAll] sends all of one call's ops together, linked.
//   - Leased: from grants, which are batches of tokens that the instance fetched
//     ahead of need. A sliding-window counter of demand sizes them, and a small
//     token cache lets busy callers spend them with one compare-and-swap.
//   - Split: from the instance's share, a weighted part of the limit that is kept
//     in a ledger. Heartbeats tell each instance its part, among those that hold
//     the limit.
//
// A link is three sessions: for calls, for calls that wait out a stall, and for bulk
// work. It is also a circuit breaker. A request that fails, or is late by a timeout
// that allows for the measured round trip, ends it and starts an outage. Calls are
// then decided by the rule's policy, by default from the share, and a background
// probe finds out when the store is back. What the shares admitted meanwhile is
// written back as unsynced charges.
//
// A share also remembers the store's last reply for each key. A later reply that
// cannot follow from it shows a loss, which the instance repairs.
//
// A ban is a second limit on its key, which ban.go describes.
//
// A concurrency slot is a lease in the store, with a holder's name and a TTL, that
// each heartbeat renews. Remote slots are the slots that other instances were last
// seen to hold, which the share leaves free during an outage.
//
// # Invariants
//
//   - No call runs a request itself, or is a probe. So it can always leave a store
//     that hangs, whatever the store's client does.
//   - An op is sent at most once. What the store grants after the caller has gone
//     is given back.
//   - A call is charged under all its rules or under none.
//   - A leased token is never spent before the store has minted it.
//   - Over the fleet, shares add up to the limit, except that none is under one call.
//   - Scheduler lag, the time that this process waits for a CPU, is never held
//     against the store.
//   - Keys are a stored format, which instances of different releases share.
package fleet
