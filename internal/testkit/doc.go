// Package testkit has the helpers that tests and benchmarks share, in packages of
// their own, and the checks that concern the whole repository.
package testkit
