package redisstore

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

func (s *Store) reportKey(id string) string { return s.prefix + "report:" + id }

func (s *Store) runRoster(ctx context.Context, verb string, b driver.Beat, then ...any) *redis.Cmd {
	args := []any{s.prefix + "fleet", s.header(nil, float64(b.Weight), micros(b.TTL)), verb, b.ID, b.Group}
	e := newEval(s.roster, 1, len(args))
	e.args, e.then = append(e.args, args...), then
	s.run(ctx, e)
	return e.cmd
}

// Heartbeat implements [cluster.Store]. A report has a key of its own, so that
// the roster stays small. A failure to save it does not fail the heartbeat.
func (s *Store) Heartbeat(ctx context.Context, beat driver.Beat) (driver.Fleet, error) {
	if err := beat.Validate(); err != nil {
		return driver.Fleet{}, err
	}
	reply, err := s.runRoster(ctx, "beat", beat, "set", s.reportKey(beat.ID), beat.Report, "px", beat.TTL.Milliseconds()).Text()
	if err != nil {
		return driver.Fleet{}, wrap(err)
	}
	fleet, err := decodeFleet(reply)
	return fleet, wrap(err)
}

// decodeFleet reads five doubles, and for each group two more and a name after a
// uint16 for its length.
func decodeFleet(s string) (driver.Fleet, error) {
	const fleetSize, lengthAt, nameAt = 5 * doubleSize, 2 * doubleSize, 2*doubleSize + 2
	if len(s) < fleetSize {
		return driver.Fleet{}, errReply
	}
	fleet := driver.Fleet{
		Size: int(double(s, 0)), Weight: int64(double(s, 1)), Offset: int64(double(s, 2)),
		Joined: double(s, 3) == 1, GroupOffset: int64(double(s, 4)),
	}
	for s = s[fleetSize:]; len(s) >= nameAt; {
		end := nameAt + int(binary.LittleEndian.Uint16([]byte(s[lengthAt:nameAt])))
		if len(s) < end {
			return driver.Fleet{}, errReply
		}
		fleet.Groups = append(fleet.Groups, driver.Group{Name: s[nameAt:end], Size: int(double(s, 0)), Weight: int64(double(s, 1))})
		s = s[end:]
	}
	return fleet, nil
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
