// Package meter holds the algorithms that package flow names.
//
// Each is a [State], which holds what was used, and a [Meter], which holds the
// limit. Keeping the two apart lets a million keys run against one meter. A
// [Limiter] is one state that is safe for concurrent use.
//
// Nothing here reads a clock. Every time is an argument, in nanoseconds since
// the Unix epoch, and should come from a monotonic source. Times may arrive
// out of order: that never mints a token.
package meter
