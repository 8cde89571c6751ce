package circuit

// State is breaker.State.
type State string

// The states, which package breaker describes.
const (
	Closed       State = "closed"
	Open         State = "open"
	HalfOpen     State = "half-open"
	Throttling   State = "throttling"
	ForcedOpen   State = "forced-open"
	ForcedClosed State = "forced-closed"
)

// Status converts to a breaker.Status, which describes its fields.
type Status struct {
	State                         State
	Calls, Failures, Slow, Opened uint64
	Dropping                      float64
}
