package rulebook

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rule"
	"github.com/weir-go/weir/rulefile"
)

var (
	// ErrNoRule says that no rule has the name.
	ErrNoRule = errors.New("no rule that can be edited here has the name")
	// ErrChanged says that a rule is no longer as its editor read it.
	ErrChanged = errors.New("someone else changed this rule since it was read")
)

// NoRule returns an [ErrNoRule] that suggests the entry that was meant.
func NoRule(name string, entries []Entry) error {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.ID
	}
	return fmt.Errorf("%w %.200q%s", ErrNoRule, name, words.Suggest(name, names))
}

// AlreadySaved is a refused change that the rules already hold, as when an editor
// tries again after a lost reply. It wraps the reason for the refusal.
type AlreadySaved struct {
	Saved
	refusal error
}

func (a AlreadySaved) Error() string {
	return fmt.Sprintf("this change is already saved, in version %d", a.Number)
}

func (a AlreadySaved) Unwrap() error { return a.refusal }

// Fault is a mistake in one field of a [Form], or in all of it.
type Fault struct {
	Field   string `json:"field"`
	Problem string `json:"problem"`
}

// Faults is why an edit was refused.
type Faults []Fault

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = strings.TrimSpace(fault.Field + " " + fault.Problem)
	}
	return strings.Join(lines, "\n")
}

// faultsOf turns the faults of rules into Faults, and leaves other errors alone.
func faultsOf(err error) error {
	var faults Faults
	inFile, _ := errors.AsType[rulefile.Faults](err)
	for _, f := range inFile {
		faults = append(faults, Fault{f.Field, f.Problem})
	}
	inRules, _ := errors.AsType[rule.Faults](err)
	for _, f := range inRules {
		faults = append(faults, Fault{f.Field, f.Problem})
	}
	if faults == nil {
		return err
	}
	return faults
}
