package httpstore

import (
	"context"
	"strconv"

	"github.com/weir-go/weir/cluster"
)

// document is the rules or the actions, as a [cluster.RuleStore].
type document struct {
	store *Store
	path  documentPath
}

func (d document) RulesVersion(ctx context.Context) (cluster.Version, error) {
	return call[cluster.Version](ctx, d.store, d.path.version(), nil)
}

func (d document) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	e := d.path.get()
	e.path += "?number=" + strconv.FormatInt(number, 10)
	return call[cluster.Revision](ctx, d.store, e, nil)
}

func (d document) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	if err := edit.Validate(); err != nil {
		return cluster.Version{}, err
	}
	return call[cluster.Version](ctx, d.store, d.path.put(), edit)
}

func (d document) RulesHistory(ctx context.Context) ([]cluster.Revision, error) {
	return call[[]cluster.Revision](ctx, d.store, d.path.history(), nil)
}

// RulesVersion implements [cluster.RuleStore].
func (s *Store) RulesVersion(ctx context.Context) (cluster.Version, error) {
	return document{s, rulesPath}.RulesVersion(ctx)
}

// Rules implements [cluster.RuleStore].
func (s *Store) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	return document{s, rulesPath}.Rules(ctx, number)
}

// PutRules implements [cluster.RuleStore]. It needs the server's admin token.
func (s *Store) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	return document{s, rulesPath}.PutRules(ctx, edit)
}

// RulesHistory implements [cluster.RuleStore].
func (s *Store) RulesHistory(ctx context.Context) ([]cluster.Revision, error) {
	return document{s, rulesPath}.RulesHistory(ctx)
}
