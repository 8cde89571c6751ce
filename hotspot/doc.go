// Package hotspot applies a flow algorithm to each value of a param, such as
// a user or an address, in bounded memory.
//
// A [Rule] does so for the resources of a guard, and a [Limiter] on its own:
//
//	limiter, err := hotspot.NewLimiter(hotspot.Rule{Spec: flow.Spec{Limit: 5, Per: time.Minute}})
//	if err != nil {
//		return err
//	}
//	if limiter.Allow(hotspot.Key{Value: user}, 1) {
//		send()
//	}
//
// For statistics, patterns or rules that change with a file, use weir.Hotspot.
package hotspot
