package rulebook

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/audit"
	"github.com/weir-go/weir/rulefile"
)

// Preview is what other rules would change in the current ones, which have version Base.
type Preview struct {
	Base cluster.Version `json:"base"`
	Change
}

// Preview compares the current rules with others.
func (b *Book) Preview(ctx context.Context, others Set) (Preview, error) {
	page, err := b.Current(ctx)
	if err != nil {
		return Preview{}, err
	}
	return Preview{page.Version, b.Mask.Compare(page.Set, others)}, nil
}

// Revision returns the rules of a revision. Those before the first are none.
func (b *Book) Revision(ctx context.Context, number int64) (Set, error) {
	if number == 0 {
		return Set{}, nil
	}
	r, err := fleetrules.Read(ctx, b.Store, number)
	return SetOf(r.Rules), revisionError(err, number)
}

// Changes compares a revision with the one before it.
func (b *Book) Changes(ctx context.Context, number int64) (Change, error) {
	is, err := b.Revision(ctx, number)
	if err != nil {
		return Change{}, err
	}
	was, err := b.Revision(ctx, number-1)
	return b.Mask.Compare(was, is), err
}

// Rollback saves an earlier revision's rules as a new one, unless the rules
// have moved on from base.
func (b *Book) Rollback(ctx context.Context, by audit.Signature, base cluster.Version, number int64) (Saved, error) {
	saved := Saved{Summary: fmt.Sprintf("Rolled back to version %d", number)}
	var err error
	saved.Version, err = fleetrules.Rollback(ctx, by.Sign(b.Store), base, number)
	if !errors.Is(err, cluster.ErrConflict) {
		return saved, revisionError(err, number)
	}
	old, readErr := b.Revision(ctx, number)
	preview, previewErr := b.Preview(ctx, old)
	if readErr == nil && previewErr == nil && preview.Count == 0 {
		saved.Version = preview.Base
		return Saved{}, AlreadySaved{saved, err}
	}
	return Saved{}, err
}

func revisionError(err error, number int64) error {
	switch {
	case errors.As(err, new(rulefile.Faults)):
		return unreadable(cluster.Version{Number: number})
	case errors.Is(err, cluster.ErrNoRules):
		return fmt.Errorf("version %d is not among the last %d: %w", number, cluster.MaxHistory, err)
	}
	return faultsOf(err)
}
