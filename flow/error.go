package flow

import "time"

// LimitError is a limiter's refusal of a call. It is plain data.
type LimitError struct {
	// RetryAfter is how long the call would have had to wait. It is 0 under
	// Concurrency, where no one can know, and when Never is set.
	RetryAfter time.Duration
	// Never says that waiting cannot help: the limit is 0, or the cost is
	// negative or more than the limit holds.
	Never bool
}

// Error says whether and when to try again.
func (e *LimitError) Error() string {
	switch {
	case e.Never:
		return "flow: the call can never fit the limit"
	case e.RetryAfter == 0:
		return "flow: the limit is reached"
	}
	return "flow: the limit is reached, retry after " + e.RetryAfter.String()
}
