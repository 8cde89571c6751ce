package redisstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster"
)

// document is the rules or the actions, as a [cluster.RuleStore].
type document struct {
	store *Store
	name  string
}

// revisions runs the rules script. Reads use it too, so that they reach the
// master and never a replica that lags.
func (d document) revisions(ctx context.Context, args ...any) ([]cluster.Revision, error) {
	s := d.store
	rows, err := s.runOne(ctx, s.rules, s.prefix+d.name, append([]any{s.header(nil)}, args...)...).Slice()
	if err != nil {
		return nil, wrap(err)
	}
	list := make([]cluster.Revision, len(rows))
	for i, row := range rows {
		fields, err := redis.NewCmdResult(row, nil).StringSlice()
		if err != nil || len(fields) != 6 {
			return nil, wrap(errReply)
		}
		number, badNumber := strconv.ParseInt(fields[0], 10, 64)
		saved, badTime := strconv.ParseFloat(fields[2], 64)
		if err := errors.Join(badNumber, badTime); err != nil {
			return nil, wrap(err)
		}
		list[i] = cluster.Revision{
			Version: cluster.Version{Number: number, ID: fields[1]},
			Saved:   time.UnixMicro(int64(saved)), Note: fields[3], Data: []byte(fields[4]), Author: fields[5],
		}
	}
	return list, nil
}

func (d document) RulesVersion(ctx context.Context) (cluster.Version, error) {
	list, err := d.revisions(ctx, "history", 1)
	if len(list) == 0 {
		return cluster.Version{}, err
	}
	return list[0].Version, nil
}

func (d document) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	list, err := d.revisions(ctx, "get", number)
	if len(list) == 0 {
		return cluster.Revision{}, cmp.Or(err, cluster.ErrNoRules)
	}
	return list[0], nil
}

func (d document) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	if err := edit.Validate(); err != nil {
		return cluster.Version{}, err
	}
	saved := "" // the script's clock
	if !edit.Saved.IsZero() {
		saved = strconv.FormatInt(edit.Saved.UnixMicro(), 10)
	}
	list, err := d.revisions(ctx, "put", edit.Base.Number, edit.Base.ID, rand.Text(), edit.Note, edit.Data, cluster.MaxHistory, saved, edit.Author)
	if len(list) == 0 {
		return cluster.Version{}, cmp.Or(err, cluster.ErrConflict)
	}
	return list[0].Version, nil
}

func (d document) RulesHistory(ctx context.Context) ([]cluster.Revision, error) {
	return d.revisions(ctx, "history", cluster.MaxHistory)
}

// RulesVersion implements [cluster.RuleStore].
func (s *Store) RulesVersion(ctx context.Context) (cluster.Version, error) {
	return document{s, "rules"}.RulesVersion(ctx)
}

// Rules implements [cluster.RuleStore].
func (s *Store) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	return document{s, "rules"}.Rules(ctx, number)
}

// PutRules implements [cluster.RuleStore].
func (s *Store) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	return document{s, "rules"}.PutRules(ctx, edit)
}

// RulesHistory implements [cluster.RuleStore].
func (s *Store) RulesHistory(ctx context.Context) ([]cluster.Revision, error) {
	return document{s, "rules"}.RulesHistory(ctx)
}
