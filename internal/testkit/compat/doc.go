// Package compat holds today's code to the released commit, 737cdbb: what that
// commit stored still reads the same, and an instance of it shares a fleet with
// one of today's.
//
// That commit's own code wrote testdata/stored. Never write those files again
// with a later one. testdata/released/record_test.go says how they were made.
package compat
