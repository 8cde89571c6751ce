// Package hotspot applies a flow algorithm to each value of a param, such as
// a user or an address, in bounded memory.
//
// A [Rule] does so for the resources of a guard, and a [Limiter] on its own.
package hotspot
