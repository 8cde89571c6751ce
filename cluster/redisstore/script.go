package redisstore

import (
	"cmp"
	"context"
	_ "embed" // for the scripts
	"strings"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed lua/clock.lua
	clockLua string
	//go:embed lua/op.lua
	opLua string
	//go:embed lua/bucket.lua
	bucketLua string
	//go:embed lua/window.lua
	windowLua string
	//go:embed lua/slots.lua
	slotsLua string
	//go:embed lua/calendar.lua
	calendarLua string
	//go:embed lua/batch.lua
	batchLua string
	//go:embed lua/roster.lua
	rosterLua string
	//go:embed lua/rules.lua
	rulesLua string
)

type script struct{ source, hash string }

func newScript(parts ...string) *script {
	source := clockLua + strings.Join(parts, "")
	return &script{source, redis.NewScript(source).Hash()}
}

// eval is one run of a script. Its first three arguments are left for run.
type eval struct {
	script *script
	args   []any
	cmd    *redis.Cmd
	// then is a command that may be repeated, to send after it in the same round trip.
	then []any
}

// keyCountArg is where an eval says how many keys it has.
const keyCountArg = 2

func newEval(s *script, keys, others int) *eval {
	return &eval{script: s, args: append(make([]any, 0, 3+keys+others), nil, nil, keys)}
}

// run sends evals in one round trip to each server, and sends again those that a
// server refused to start. Their commands hold the replies and errors.
func (s *Store) run(ctx context.Context, evals ...*eval) {
	for _, e := range evals {
		e.args[0], e.args[1] = "evalsha", e.script.hash
	}
	s.send(ctx, evals)
	again := refused(evals, "NOSCRIPT")
	s.sendSource(ctx, again)
	// After a failover, each of the client's connections may lead to the demoted
	// master, and it drops one with each READONLY.
	again = refused(evals, "READONLY")
	if len(again) == 0 {
		return
	}
	for stale := s.client.PoolStats().TotalConns + 1; stale > 0 && len(again) > 0; stale-- {
		s.sendSource(ctx, again)
		again = refused(again, "READONLY")
	}
}

func refused(evals []*eval, prefix string) (list []*eval) {
	for _, e := range evals {
		if err := e.cmd.Err(); err != nil && redis.HasErrorPrefix(err, prefix) {
			list = append(list, e)
		}
	}
	return list
}

func (s *Store) sendSource(ctx context.Context, evals []*eval) {
	for _, e := range evals {
		e.args[0], e.args[1] = "eval", e.script.source
	}
	s.send(ctx, evals)
}

// send uses a pipeline even for one script. Only there does a command keep its
// first error, such as READONLY, when an older go-redis tries to send it again.
func (s *Store) send(ctx context.Context, evals []*eval) {
	if len(evals) == 0 {
		return
	}
	pipe := s.client.Pipeline()
	for _, e := range evals {
		cmd := newOnce(ctx, e.args)
		e.cmd = cmd.Cmd
		_ = pipe.Process(ctx, cmd) // only queues it
		if e.then != nil {
			pipe.Do(ctx, e.then...)
		}
	}
	_, err := pipe.Exec(ctx)
	for _, e := range evals {
		// An older go-redis leaves the commands untouched when it cannot connect.
		if e.cmd.Err() == nil && e.cmd.Val() == nil {
			e.cmd.SetErr(cmp.Or(err, errNoReply))
		}
	}
	// A cluster client does not look for a new master after a command that it
	// may not retry.
	if c, ok := s.client.(*redis.ClusterClient); ok && err != nil {
		c.ReloadState(ctx)
	}
}

// runOne runs a script on one key.
func (s *Store) runOne(ctx context.Context, script *script, key string, args ...any) *redis.Cmd {
	e := newEval(script, 1, len(args))
	e.args = append(append(e.args, key), args...)
	s.run(ctx, e)
	return e.cmd
}
