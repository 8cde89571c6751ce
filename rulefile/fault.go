package rulefile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
)

// maxFaults bounds the faults that one file reports.
const maxFaults = 1000

// Fault is one mistake in a rules file. It is plain data.
type Fault struct {
	// File is empty after [Parse].
	File string `json:"file,omitempty"`
	// Line counts from 1.
	Line int `json:"line"`
	// Kind is empty for a fault that lies in no rule.
	Kind rule.Kind `json:"kind,omitempty"`
	// Index is the rule's position among those of its kind, from 0.
	Index int `json:"index"`
	// Field is empty for a fault of a whole rule or file.
	Field string `json:"field,omitempty"`
	// Problem is worded to follow the field's name.
	Problem string `json:"problem"`
}

func (f Fault) Error() string {
	var b strings.Builder
	if f.File != "" {
		b.WriteString(f.File + ": ")
	}
	fmt.Fprintf(&b, "line %d: ", f.Line)
	if f.Kind != "" {
		fmt.Fprintf(&b, "%s rule %d: ", f.Kind, f.Index+1)
	}
	if f.Field != "" {
		b.WriteString(words.Show(f.Field) + " ")
	}
	return b.String() + f.Problem
}

// Faults is the mistakes of a file: every one, up to a thousand.
type Faults []Fault

// Error lists the faults, one on each line.
func (f Faults) Error() string { return errors.Join(f.Unwrap()...).Error() }

// Unwrap lets [errors.As] find a single [Fault].
func (f Faults) Unwrap() []error {
	errs := make([]error, 0, len(f))
	for i := range f {
		errs = append(errs, f[i])
	}
	return errs
}
