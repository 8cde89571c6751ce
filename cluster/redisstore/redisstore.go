// Package redisstore is a [cluster.Store] on Redis: one server, a Sentinel
// failover group, or a Redis Cluster. It is tested on Redis 6.2 to 8.8, and on
// Valkey 9.1.
package redisstore

import (
	"context"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

// Store keeps a fleet's state in Redis. Each key is changed by one script, on
// Redis's clock, to a microsecond. Every key but the rules has a TTL, and that
// alone bounds their number.
//
// It starts no goroutine, and neither changes nor closes its client. It is safe
// for concurrent use. Make one with [New].
type Store struct {
	client redis.UniversalClient
	prefix string
	// sharded says that one script may touch only one key.
	sharded atomic.Bool

	scripts       [families]*script
	roster, rules *script

	now    func() time.Time // for a server that refuses TIME in a script
	margin time.Duration    // by which a key outlasts its use
}

var _ cluster.Store = (*Store)(nil)

// Option configures a [Store].
type Option func(*Store)

// WithShardingProxy is for a plain client whose address is a proxy that spreads
// keys over several servers, and routes a script by its first key alone. Redis
// Cluster, a ring, and a proxy that answers CROSSSLOT need no option.
func WithShardingProxy() Option { return func(s *Store) { s.sharded.Store(true) } }

// New returns a store whose keys start with "weir:<namespace>:v1:". Fleets with
// different namespaces share nothing. It does not reach Redis.
func New(client redis.UniversalClient, namespace string, opts ...Option) *Store {
	s := &Store{
		client: client,
		// Escaping keeps a colon from reaching into another namespace, and
		// braces from putting every key in one slot.
		prefix: "weir:" + url.QueryEscape(namespace) + ":v1:",
		scripts: [families]*script{
			takes:   newScript(takeLua),
			buckets: newScript(opLua, bucketLua, rateLua, batchLua),
			windows: newScript(opLua, windowLua, rateLua, batchLua),
			slots:   newScript(opLua, slotsLua, batchLua),
		},
		roster: newScript(rosterLua), rules: newScript(rulesLua),
		now: time.Now, margin: time.Second,
	}
	_, single := client.(*redis.Client)
	s.sharded.Store(!single)
	for _, opt := range opts {
		opt(s)
	}
	return s
}

// Do implements [cluster.Store]. On one server, all keys of an algorithm go in
// one script. On several, each key has its own, in one pipeline: a script with
// two keys fails while their slot moves.
func (s *Store) Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	if err := driver.Validate(ops); err != nil {
		return nil, err
	}
	results := make([]driver.Result, len(ops))
	chains := chain(ops)
	return results, s.do(ctx, chains, chains.group(chains.heads, s.sharded.Load(), true), results)
}

// do returns an error when no group ran.
func (s *Store) do(ctx context.Context, c chains, groups []group, results []driver.Result) error {
	evals := make([]*eval, len(groups))
	for i, g := range groups {
		if g.family == takes {
			evals[i] = s.encodeTakes(c, g.heads)
		} else {
			evals[i] = s.encode(c, g)
		}
	}
	s.run(ctx, evals...)

	var (
		again   []int
		failure error
		ran     bool
	)
	for i, g := range groups {
		var left []int
		var err error
		if g.family == takes {
			left, err = c.decodeTakes(g.heads, evals[i].cmd, results)
		} else {
			err = c.decode(g.heads, evals[i].cmd, results)
		}
		switch {
		case err == nil:
			again, ran = append(again, left...), ran || len(left) < len(g.heads)
		case len(g.heads) > 1 && redis.HasErrorPrefix(err, "CROSSSLOT"):
			s.sharded.Store(true)
			again = append(again, g.heads...)
		default:
			failure = wrap(err)
			for _, head := range g.heads {
				c.fail(head, failure.Error(), results)
			}
		}
	}
	if len(again) > 0 {
		failure = s.do(ctx, c, c.group(again, s.sharded.Load(), false), results)
	}
	if ran {
		return nil
	}
	return failure
}

func (s *Store) key(op *driver.Op) string {
	return s.prefix + [...]string{buckets: "b:", windows: "w:", slots: "c:"}[familyOf(op.Limit.Algorithm)] + op.Key
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("redisstore: %w", err)
}
