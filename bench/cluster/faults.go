package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/internal/redislog"
	"github.com/weir-go/weir/internal/testkit/fleettest"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// measureFaults takes Redis from four instances with default options, which are
// offered four times their limit.
func measureFaults(server *redistest.Process, chosen *regexp.Regexp) {
	const (
		limit  = 100
		length = 6 * time.Second // longer than a client's read timeout
	)
	redislog.Discard()
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "Redis\tadmitted/limit\tby instance, a second\tslowest call\tback on Redis after")
	for _, fault := range []struct {
		name       string
		begin, end func() error
	}{{"killed", func() error { server.Kill(); return nil }, server.Start}, {"frozen", server.Freeze, server.Thaw}} {
		if !chosen.MatchString(fault.name) {
			continue
		}
		guards, clients := fleet(4, server.Addr, fault.name, weir.Flow("r").TokenBucket(limit, time.Second).Cluster(cluster.Exact))
		fleettest.Offer(guards, "r", 4*limit, time.Second)
		measure.Check(fault.begin())
		tally := fleettest.Offer(guards, "r", 4*limit, length)
		measure.Check(fault.end())
		back := time.Now()
		for slices.ContainsFunc(guards, func(g *weir.Guard) bool { return !g.Snapshot().Store.Up }) && time.Since(back) < time.Minute {
			time.Sleep(time.Millisecond)
		}
		admitted := float64(tally.Total()) / limit / length.Seconds()
		for i := range guards {
			tally.Passed[i] /= int(length.Seconds())
		}
		fmt.Fprintf(out, "%s\t%.3f\t%v\t%s\t%s\n", fault.name, admitted, tally.Passed,
			tally.Slowest.Round(time.Millisecond), time.Since(back).Round(time.Millisecond))
		disband(guards, clients)
	}
}

// fleet returns instances that each have their own client.
func fleet(n int, addr, namespace string, rule weir.Rule) (guards []*weir.Guard, clients []*redis.Client) {
	for range n {
		client := redis.NewClient(&redis.Options{Addr: addr})
		clients = append(clients, client)
		guards = append(guards, measure.Must(weir.New(weir.WithRules(rule), weir.WithStore(redisstore.New(client, namespace)))))
	}
	return guards, clients
}

func disband(guards []*weir.Guard, clients []*redis.Client) {
	for i, g := range guards {
		measure.Check(g.Close())
		measure.Check(clients[i].Close())
	}
}
