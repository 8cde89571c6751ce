package flow

import "time"

// Usage is how much of a limit is used. It is plain data.
type Usage struct {
	// Limit and Per are the rule's. A calendar's Per is the length of the current period.
	Limit int
	Per   time.Duration
	// Used is rounded up. Debts can take it past Limit. Waiting calls have used nothing.
	Used int
	// Remaining is the cost that would be admitted now.
	Remaining int
	// Reset is the time until nothing is used. Concurrency has none, and a calendar's
	// is the end of its period.
	Reset time.Duration
	// Refill is the time until more remains, and at most Reset. It is 0 when Reset is.
	Refill time.Duration
	// Banned is what is left of a ban. Remaining is then 0, and Refill and Reset are at least as long.
	Banned time.Duration `json:",omitempty"`
}
