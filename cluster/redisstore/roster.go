package redisstore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

func (s *Store) reportKey(id string) string { return s.prefix + "report:" + id }

func (s *Store) runRoster(ctx context.Context, verb string, b driver.Beat) *redis.Cmd {
	return s.runOne(ctx, s.roster, s.prefix+"fleet", s.header(nil, float64(b.Weight), micros(b.TTL)), verb, b.ID)
}

// Heartbeat implements [cluster.Store]. A report has a key of its own, so that
// the roster stays small. A failure to save it does not fail the heartbeat.
func (s *Store) Heartbeat(ctx context.Context, beat driver.Beat) (driver.Fleet, error) {
	if err := beat.Validate(); err != nil {
		return driver.Fleet{}, err
	}
	n, err := s.runRoster(ctx, "beat", beat).Int64Slice()
	if err != nil {
		return driver.Fleet{}, wrap(err)
	}
	if len(n) != 4 {
		return driver.Fleet{}, wrap(errReply)
	}
	s.client.Set(ctx, s.reportKey(beat.ID), beat.Report, beat.TTL)
	return driver.Fleet{Size: int(n[0]), Weight: n[1], Offset: n[2], Joined: n[3] == 1}, nil
}

// Leave implements [cluster.Store].
func (s *Store) Leave(ctx context.Context, id string) error {
	if err := s.runRoster(ctx, "leave", driver.Beat{ID: id}).Err(); err != nil {
		return wrap(err)
	}
	return wrap(s.client.Del(ctx, s.reportKey(id)).Err())
}

// Instances implements [cluster.Store].
func (s *Store) Instances(ctx context.Context) ([]cluster.Instance, error) {
	members, err := s.runRoster(ctx, "list", driver.Beat{}).StringSlice()
	if err != nil {
		return nil, wrap(err)
	}
	list, reports := make([]cluster.Instance, len(members)), make([]*redis.StringCmd, len(members))
	pipe := s.client.Pipeline()
	for i, m := range members {
		if len(m) < 16 {
			return nil, wrap(errReply)
		}
		list[i] = cluster.Instance{ID: m[16:], Weight: int(double(m, 0)), LastSeen: time.UnixMicro(int64(double(m, 1)))}
		reports[i] = pipe.Get(ctx, s.reportKey(list[i].ID))
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, wrap(err)
	}
	for i, report := range reports {
		list[i].Report = []byte(report.Val())
	}
	slices.SortFunc(list, func(a, b cluster.Instance) int { return strings.Compare(a.ID, b.ID) })
	return list, nil
}
