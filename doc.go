// Package weir keeps a service standing. A [Guard] holds rules, and decides each
// call to a named resource: it admits the call, makes it wait, or refuses it.
//
// # Rules
//
// A rule names a resource, such as "checkout" or "GET /users/{id}", or a pattern
// such as "/api/*". Builders make rules, and [New] makes a guard from them:
//
//	guard, err := weir.New(weir.WithRules(
//		weir.Flow("checkout").TokenBucket(100, time.Second),
//		weir.Hotspot("checkout", "user").SlidingLog(5, time.Minute),
//		weir.Breaker("checkout").ErrorRatio(0.5),
//		weir.Adaptive("*"),
//	))
//
// A call meets the rules that match its resource in this order, and all must admit it:
//
//   - [Access] allows or denies it by a param, such as the client's address.
//   - [Adaptive] sheds it if the process, or a pool behind it, is overloaded.
//   - [Breaker] refuses it while the resource is failing.
//   - [Check] asks a function of your own.
//   - [Hotspot] limits each value of a param on its own: each user, key or address.
//   - [Flow] limits the rate or the concurrency of all calls together.
//
// [Timeout] then bounds the call, and [Retry] repeats it if it fails, within a budget.
//
// When and Unless narrow any rule to the calls whose params meet a condition. A limit
// can reset each day or month ([HotspotBuilder.Calendar]), and lock out a key that goes
// over it ([HotspotBuilder.BanFor]). Any rule can run in shadow mode, where it only
// counts what it would have done.
//
// # Calls
//
// [Do] runs a function if the guard admits the call, and reports how it ended:
//
//	receipt, err := weir.Do(ctx, guard, "checkout", pay, weir.Param("user", id))
//
// [Wrap] guards a function once for all its callers, and can give it a fallback.
// For code that is not one function, pair [Guard.Entry] with [Entry.Exit]:
//
//	entry, err := guard.Entry(ctx, "checkout", weir.Param("user", id))
//	if err != nil {
//		return err
//	}
//	defer entry.Exit(&err)
//
// A [CallOption] describes the call. [Param] gives a value that rules key on, [Cost]
// says how much of a rate it uses, and [AtPriority] which calls are shed first.
// [ContextWithParams] hands params down to every call made with a context.
//
// Packages weirhttp and weirgrpc make these calls for a server or a client.
// [NewLimiter] enforces one limit on its own, in place of x/time/rate.
//
// # Refusals
//
// A refusal is a [*BlockError], and matches [ErrBlocked]. It names the rule, and says
// when to try again if that is known. Its [Class] says whether the caller is over a
// quota, the service is unavailable, or the call is denied.
//
// A limit of N admits N: check and charge are one atomic step. A call that is
// refused, or whose context ends while it waits, is charged to no rule.
//
// # Changing rules
//
// [Guard.SetRules] replaces the rules while calls go on, all at once or not at all. A
// rule whose name stays keeps what was used, and an open breaker stays open. Package
// rulefile follows a YAML or JSON file, and package fleetrules a store. Each is a
// [Source] that replaces only its own rules.
//
// # Fleets
//
// With [WithStore], a limit that has a Cluster mode holds for all instances together.
// Package cluster describes the modes, and package redisstore keeps the state in Redis.
// While the store is down, each instance enforces its share of the limit.
//
// # Seeing what happens
//
// [Guard.Snapshot] counts what each resource and rule passed and refused, and packages
// weirprom, weirotel and dashboard show that. [Guard.Subscribe] delivers changes of
// state, such as a breaker that opens, on a goroutine of its own. A [Hook] sees every
// call on the caller's goroutine, with its context, as tracing needs.
//
// # Cost and tests
//
// An admitted call reads the clock once, allocates nothing, and takes no lock that
// unrelated calls share. A closure that you pass to [Do] is allocated if it captures
// variables, as a hedge may run it on another goroutine. Under a [Retry] rule and a
// server's request, each attempt allocates its context. The package has no global
// state and starts nothing at import, so a guard that is made inside a
// [testing/synctest] bubble runs on its clock.
package weir
