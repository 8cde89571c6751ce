package rule

import (
	"errors"
	"fmt"
	"time"
)

// MaxDuration bounds every duration in a rule. It is about ten years.
const MaxDuration = 3660 * 24 * time.Hour

// Fault is one invalid field of one rule. It is plain data.
type Fault struct {
	Kind Kind
	// Index is the rule's position among those of its kind that were given
	// with it.
	Index int
	// Rule is the rule's name.
	Rule string
	// Field is spelled as in a rules file.
	Field string
	// Problem gives the value and the valid range.
	Problem string
}

func (f Fault) Error() string {
	if f.Kind == "" && f.Rule == "" {
		return f.Field + " " + f.Problem
	}
	return fmt.Sprintf("rule %.200q: %s %s", f.Rule, f.Field, f.Problem)
}

// Faults is every fault of a set of rules. The zero value is empty and ready
// to use. It is not safe for concurrent change.
type Faults []Fault

// Error lists the faults, one on each line.
func (f Faults) Error() string { return errors.Join(f.Unwrap()...).Error() }

// Unwrap lets [errors.As] find a single [Fault].
func (f Faults) Unwrap() []error {
	errs := make([]error, len(f))
	for i, fault := range f {
		errs[i] = fault
	}
	return errs
}

// Err returns f as an error, or nil when it is empty.
func (f Faults) Err() error {
	if len(f) == 0 {
		return nil
	}
	return f
}
