package breaker

import "github.com/weir-go/weir/internal/circuit"

// State is what a breaker does with calls. It is a string, such as "half-open".
type State = circuit.State

// The states.
const (
	// Closed lets calls through, and counts how they end.
	Closed = circuit.Closed
	// Open refuses calls until it is time to probe.
	Open = circuit.Open
	// HalfOpen lets only probes through.
	HalfOpen = circuit.HalfOpen
	// Throttling refuses a share of the calls. Only an adaptive breaker does.
	Throttling = circuit.Throttling
	// ForcedOpen refuses every call until it is released.
	ForcedOpen = circuit.ForcedOpen
	// ForcedClosed lets every call through until it is released.
	ForcedClosed = circuit.ForcedClosed
)

// Status describes a breaker at one instant. It is plain data.
type Status struct {
	State State `json:"state"`
	// Calls, Failures and Slow count what ended, or turned slow, in the window.
	Calls    uint64 `json:"calls"`
	Failures uint64 `json:"failures"`
	Slow     uint64 `json:"slow"`
	// Opened counts the transitions to Open.
	Opened uint64 `json:"opened"`
	// Dropping is the share of calls that are refused while Throttling, from 0 to 1.
	Dropping float64 `json:"dropping,omitempty"`
}
