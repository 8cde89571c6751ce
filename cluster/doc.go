// Package cluster makes one limit hold for a whole fleet.
//
// Instances share a [Store]: package redisstore keeps it in Redis, package
// httpstore reaches it through weir server, and package memstore keeps it in one
// process. A rule picks one of three modes, [Exact], [Leased] or [Split],
// and a [Policy] for the time that the store is down.
//
// A guard takes its store from weir.WithStore. A program without one calls [Join],
// and makes a [Limiter] for each limit.
package cluster

import "github.com/weir-go/weir/rule"

// Mode says how a fleet shares a limit. The zero value is a local limit.
type Mode = rule.Mode

const (
	// Exact makes each decision in the store, so the fleet admits what one
	// limiter would. Concurrent calls share a round trip.
	Exact = rule.Exact
	// Leased takes tokens from the store in batches, ahead of need, and spends
	// them locally. A token is never spent before the store has minted it, nor
	// over a second later. It is for token-bucket and fixed-window flow rules.
	Leased = rule.Leased
	// Split gives each instance that has the rule a share of the limit, by its weight.
	// No call reaches the store, and what one instance leaves unused no other can use.
	// It is for flow rules.
	Split = rule.Split
)

// Policy says what a rule does while its store is down. The zero value means
// [Share].
type Policy = rule.Policy

const (
	// Share makes each instance enforce its share of the limit, starting from
	// its share of what last remained.
	Share = rule.Share
	// Admit lets every call through.
	Admit = rule.Admit
	// Refuse refuses every call.
	Refuse = rule.Refuse
)
