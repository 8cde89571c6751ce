package rule

import (
	"strconv"
	"strings"
)

// Priority orders calls for shedding under overload: the lowest go first. The
// zero value is Normal.
type Priority int8

// The priorities.
const (
	Low Priority = iota - 1
	Normal
	High
	Critical
)

// String returns the priority's name in lower case.
func (p Priority) String() string {
	if p < Low || p > Critical {
		return "priority(" + strconv.Itoa(int(p)) + ")"
	}
	return [...]string{"low", "normal", "high", "critical"}[p-Low]
}

// ParsePriority reads a priority's name.
func ParsePriority(name string) (Priority, bool) {
	for p := Low; p <= Critical; p++ {
		if strings.EqualFold(name, p.String()) {
			return p, true
		}
	}
	return Normal, false
}

// Outcome is what a finished call says about the health of the thing that it
// called. The zero value is Success.
type Outcome uint8

// The outcomes.
const (
	Success Outcome = iota
	Failure
	// Ignored says nothing either way, as when the caller gave up.
	Ignored
)
