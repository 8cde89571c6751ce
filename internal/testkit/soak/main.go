// Soak runs four processes and a real Redis under load and faults, and checks
// that limits hold, counts add up, and nothing leaks.
//
//	go run ./internal/testkit/soak -length 10m
//
// Limits change every 11 seconds, and some calls are cancelled, fail or panic.
// Every 13 seconds comes a fault, and two minutes have one of each: a process is
// killed, or Redis is frozen, restarted, far, stalling, full or failing over.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/clock"
	"github.com/weir-go/weir/internal/testkit/child"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

const (
	calm      = 9 * time.Second
	faultTime = 4 * time.Second
	// The first workers are never killed, so that their heaps tell something.
	survivors = 2
)

func main() {
	length := flag.Duration("length", 10*time.Minute, "how long to run, from 1m to 24h")
	addr := flag.String("worker", "", "run as one process of the fleet, on the Redis that the soak started")
	flag.Parse()
	var err error
	switch {
	case *addr != "":
		err = work(child.Context(), *addr)
	case *length < time.Minute || *length > 24*time.Hour:
		err = fmt.Errorf("-length is %s, want 1m to 24h", *length)
	default:
		err = soak(*length)
	}
	if err != nil {
		log.Fatal(err)
	}
}

type fleet struct {
	dir string
	// The workers reach the master through the proxy.
	master, demoted *redistest.Process
	proxy           *redistest.Proxy
	kills           int
	workers         [workers]*child.Process
	tally           *tally
}

func soak(length time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "weir-soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	f := &fleet{dir: dir, tally: newTally()}
	defer f.stopRedis()
	if err := f.startRedis(); err != nil {
		return err
	}
	for i := range f.workers {
		if err := f.start(i); err != nil {
			return err
		}
		defer func() { f.workers[i].Kill() }()
	}

	began := time.Now()
	for round := 0; time.Since(began)+2*calm+faultTime <= length; round++ {
		if err := clock.Sleep(ctx, calm); err != nil {
			return err
		}
		fault, from := faults()[round%len(faults())], time.Now()
		log.Print(fault.name)
		if err := fault.run(f, ctx); err != nil {
			return fmt.Errorf("%s: %w", fault.name, err)
		}
		f.tally.fault(fault, from, time.Now())
	}
	errs := []error{clock.Sleep(ctx, length-time.Since(began))}
	ended := time.Now()
	for i, w := range f.workers {
		if err := w.Stop(); err != nil {
			errs = append(errs, fmt.Errorf("worker %d: %w", i, err))
		}
	}
	errs = append(errs, f.checkStore(ctx), f.tally.check(os.Stdout, began.Unix()+2, ended.Unix()-1))
	if err := errors.Join(errs...); err != nil {
		return err
	}
	fmt.Println("ok")
	return nil
}

func (f *fleet) startRedis() (err error) {
	f.master, err = f.launch()
	if err == nil {
		f.proxy, err = redistest.NewProxy(f.master.Addr)
	}
	return err
}

func (f *fleet) stopRedis() {
	if f.proxy != nil {
		f.proxy.Close()
	}
	for _, p := range []*redistest.Process{f.master, f.demoted} {
		if p != nil {
			p.Kill()
		}
	}
}

func (f *fleet) start(i int) error {
	p, err := child.Start(func(r report) { f.tally.add(i, r) }, "-worker", f.proxy.Addr)
	if err == nil {
		f.workers[i] = p
	}
	return err
}

// checkStore looks at what the workers left behind, before any of it can expire.
func (f *fleet) checkStore(ctx context.Context) error {
	rdb := admin(f.master)
	defer rdb.Close()
	store := redisstore.New(rdb, "soak")
	instances, err := store.Instances(ctx)
	if err != nil {
		return err
	}
	guard, err := weir.New(weir.WithRules(rulesAt(0)...), weir.WithStore(store, cluster.WithTimeout(time.Minute)))
	if err != nil {
		return err
	}
	defer guard.Close()
	held, err := guard.Usage(ctx, "slots", "")
	if err == nil && held.Used+len(instances) > 0 {
		err = fmt.Errorf("the store still has %d slots held and %d instances", held.Used, len(instances))
	}
	return err
}
