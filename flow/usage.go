package flow

import "time"

// Usage is how much of a limit is used. It is plain data.
type Usage struct {
	// Limit and Per are the rule's.
	Limit int
	Per   time.Duration
	// Used is rounded up. Debts can take it past Limit. Waiting calls have used nothing.
	Used int
	// Remaining is the cost that would be admitted now.
	Remaining int
	// Reset is the time until nothing is used. Concurrency has none.
	Reset time.Duration
	// Refill is the time until more remains, and at most Reset. It is 0 when nothing is used.
	Refill time.Duration
}
