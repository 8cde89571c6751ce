// Package flow limits the rate or the concurrency of calls.
//
// A [Spec] is a limit and its [Algorithm], and a [Rule] applies one to the
// resources of a guard. A [Limiter] enforces a spec on its own:
//
//	limiter, err := flow.NewLimiter(flow.Spec{Limit: 100, Per: time.Second})
//	if err != nil {
//		return err
//	}
//	if limiter.Allow(1) {
//		send()
//	}
//
// The default algorithm is a token bucket, implemented as GCRA. For statistics,
// patterns or rules that change with a file, use weir.Flow.
package flow
