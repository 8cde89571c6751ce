// Package flow limits the rate or the concurrency of calls.
//
// A [Spec] is a limit and its [Algorithm], and a [Rule] applies one to the
// resources of a guard. A [Limiter] enforces a spec on its own.
package flow
