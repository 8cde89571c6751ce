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

	batch, roster, rules *script

	now    func() time.Time // for a server that refuses TIME in a script
	skew   atomic.Int64     // Redis's clock less now, as last seen at the edge of a calendar period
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
		batch:  newScript(opLua, bucketLua, windowLua, slotsLua, calendarLua, batchLua),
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

// Do implements [cluster.Store]. On one server a batch is one script, so linked
// ops are all or nothing. On several, each key has its own script, in one pipeline,
// and links are ignored: a script with two keys fails while their slot moves.
func (s *Store) Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	if err := driver.Validate(ops); err != nil {
		return nil, err
	}
	results := make([]driver.Result, len(ops))
	if len(ops) == 0 {
		return results, nil
	}
	if !s.sharded.Load() {
		b := &batch{ops: ops, results: results}
		s.runBatches(ctx, b)
		if b.err == nil || !redis.HasErrorPrefix(b.err, "CROSSSLOT") {
			return results, wrap(b.err)
		}
		s.sharded.Store(true)
	}
	return results, s.doByKey(ctx, ops, results)
}

// batch is the ops of one script, and what came of them.
type batch struct {
	ops     []driver.Op
	periods periods
	results []driver.Result
	err     error
}

// keyOps is the ops of one key, and their places in a batch.
type keyOps struct {
	batch
	places []int
}

func byKey(ops []driver.Op) (keys []keyOps) {
	index := make(map[keyName]int, len(ops))
	for place, op := range ops {
		i, seen := index[nameOf(&op)]
		if !seen {
			i = len(keys)
			index[nameOf(&op)], keys = i, append(keys, keyOps{})
		}
		op.Linked = false
		keys[i].ops, keys[i].places = append(keys[i].ops, op), append(keys[i].places, place)
	}
	return keys
}

// doByKey returns an error only when no key's script ran.
func (s *Store) doByKey(ctx context.Context, ops []driver.Op, results []driver.Result) (failure error) {
	keys := byKey(ops)
	batches, unused := make([]*batch, len(keys)), make([]driver.Result, len(ops))
	for i := range keys {
		b := &keys[i].batch
		batches[i], b.results, unused = b, unused[:len(b.ops)], unused[len(b.ops):]
	}
	s.runBatches(ctx, batches...)
	ran := false
	for _, k := range keys {
		if k.err != nil {
			failure = wrap(k.err)
			fail(k.results, failure.Error())
		} else {
			ran = true
		}
		for j, place := range k.places {
			results[place] = k.results[j]
		}
	}
	if ran {
		return nil
	}
	return failure
}

func (s *Store) key(op *driver.Op) string {
	return s.prefix + [...]string{buckets: "b:", windows: "w:", slots: "c:", calendars: "p:"}[familyOf(op.Limit.Algorithm)] + op.Key
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("redisstore: %w", err)
}
