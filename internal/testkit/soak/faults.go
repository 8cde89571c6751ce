package main

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

const (
	farRoundTrip = 70 * time.Millisecond
	stallTime    = 150 * time.Millisecond
	// An evicting Redis is filled with this many bytes at a time.
	fillerSize  = 64 << 10
	fillerEvery = 10 * time.Millisecond
	syncPoll    = 10 * time.Millisecond
	syncTimeout = 30 * time.Second
)

// severity says what is promised during a fault.
type severity int

const (
	// harmless is a Redis that is slow but healthy. Small limits stay exact, and a
	// large one may be left to its shares for a moment.
	harmless severity = iota + 1
	// disruptive may double a limit, as Redis and the shares can each admit it.
	disruptive
	// outage is disruptive, and the shares alone must admit about the limit.
	outage
)

// fault lasts about faultTime.
type fault struct {
	name     string
	severity severity
	run      func(*fleet, context.Context) error
}

func faults() []fault {
	return []fault{
		{"a worker is killed", disruptive, (*fleet).killWorker},
		{"Redis is frozen", outage, (*fleet).freeze},
		{"Redis restarts empty", outage, (*fleet).restart},
		{"Redis is far", harmless, (*fleet).moveAway},
		{"Redis stalls each second", harmless, (*fleet).stall},
		{"Redis is full and refuses writes", outage, (*fleet).refuseWrites},
		{"Redis is full and evicts keys", disruptive, (*fleet).evict},
		{"Redis fails over", disruptive, (*fleet).failOver},
	}
}

func (f *fleet) killWorker(ctx context.Context) error {
	victim := survivors + f.kills%(workers-survivors)
	f.kills++
	f.workers[victim].Kill()
	return errors.Join(clock.Sleep(ctx, faultTime), f.start(victim))
}

func (f *fleet) freeze(ctx context.Context) error {
	return errors.Join(f.master.Freeze(), clock.Sleep(ctx, faultTime), f.master.Thaw())
}

func (f *fleet) restart(ctx context.Context) error {
	f.master.Kill()
	return errors.Join(clock.Sleep(ctx, faultTime), f.master.Start())
}

func (f *fleet) moveAway(ctx context.Context) error {
	f.proxy.SetRoundTrip(farRoundTrip)
	defer f.proxy.SetRoundTrip(0)
	return clock.Sleep(ctx, faultTime)
}

func (f *fleet) stall(ctx context.Context) (err error) {
	for i := 0; i < int(faultTime/time.Second) && err == nil; i++ {
		f.proxy.Stall(stallTime)
		err = clock.Sleep(ctx, time.Second)
	}
	return err
}

func admin(p *redistest.Process) *redis.Client { return redis.NewClient(&redis.Options{Addr: p.Addr}) }

func limitMemory(ctx context.Context, rdb *redis.Client, policy, bytes string) error {
	return errors.Join(rdb.ConfigSet(ctx, "maxmemory-policy", policy).Err(), rdb.ConfigSet(ctx, "maxmemory", bytes).Err())
}

func (f *fleet) refuseWrites(ctx context.Context) error {
	rdb := admin(f.master)
	defer rdb.Close()
	return errors.Join(limitMemory(ctx, rdb, "noeviction", "1"), clock.Sleep(ctx, faultTime), limitMemory(ctx, rdb, "noeviction", "0"))
}

// evict is another program that fills Redis with keys that outlast the fleet's.
func (f *fleet) evict(ctx context.Context) error {
	rdb := admin(f.master)
	defer rdb.Close()
	used := rdb.InfoMap(ctx, "memory").Item("Memory", "used_memory")
	err := limitMemory(ctx, rdb, "volatile-ttl", used)
	var fillers []string
	for end := time.Now().Add(faultTime); err == nil && time.Now().Before(end); {
		key := "filler:" + strconv.Itoa(len(fillers))
		fillers = append(fillers, key)
		rdb.Set(ctx, key, strings.Repeat("x", fillerSize), time.Hour) // it may find no room
		err = clock.Sleep(ctx, fillerEvery)
	}
	return errors.Join(err, limitMemory(ctx, rdb, "noeviction", "0"), rdb.Del(ctx, fillers...).Err())
}

// failOver moves the proxy's address to a promoted replica. The old master becomes
// a replica and keeps its connections, until the next failover.
func (f *fleet) failOver(ctx context.Context) error {
	if f.demoted != nil {
		f.demoted.Kill()
	}
	next, err := f.launch()
	if err != nil {
		return err
	}
	f.demoted, f.master = f.master, next
	old, promoted := admin(f.demoted), admin(next)
	defer old.Close()
	defer promoted.Close()
	if err := replicate(ctx, promoted, f.demoted); err != nil {
		return err
	}
	syncing, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	for promoted.InfoMap(ctx, "replication").Item("Replication", "master_link_status") != "up" {
		if err := clock.Sleep(syncing, syncPoll); err != nil {
			return err
		}
	}
	err = errors.Join(promoted.SlaveOf(ctx, "no", "one").Err(), replicate(ctx, old, next))
	f.proxy.Redirect(next.Addr)
	return errors.Join(err, clock.Sleep(ctx, faultTime))
}

func replicate(ctx context.Context, replica *redis.Client, master *redistest.Process) error {
	host, port, _ := net.SplitHostPort(master.Addr) // it is valid
	return replica.SlaveOf(ctx, host, port).Err()
}

// launch starts a Redis that replicates without a file, so that it restarts empty.
func (f *fleet) launch() (*redistest.Process, error) {
	dir, err := os.MkdirTemp(f.dir, "redis")
	if err != nil {
		return nil, err
	}
	return redistest.Launch(dir, "--repl-diskless-sync", "yes", "--repl-diskless-sync-delay", "0", "--repl-diskless-load", "swapdb")
}
