package main

import (
	"fmt"
	"time"
)

var everyPeer = []string{noGuard, aegis, goZero, failsafe}

// oneRoute are the rows in which a single route is overloaded, or only seems so.
func oneRoute() []scenario {
	holds := []figure{goodput().atLeast(0.9), p99().atMost(75)}
	shedsAtMost := func(percent float64) []figure { return []figure{shed().atMost(percent), goodput()} }
	untargeted := []figure{goodput(), p99()}

	all := []scenario{
		{name: "3x/cpu", streams: alone(cpu2ms, 3), figures: holds, peers: everyPeer},
		{name: "3x/cpu-sleep", streams: alone(cpuSleep, 3), figures: holds, peers: everyPeer},
		{name: "3x/pool", streams: alone(pool, 3), figures: holds, peers: everyPeer, light: true},
		{name: "3x/allocate", streams: alone(allocates, 3), figures: holds, peers: everyPeer},
	}
	for _, r := range []struct {
		name  string
		work  workload
		light bool
	}{{"cpu", cpu2ms, false}, {"pool", pool, true}} {
		all = append(all, []scenario{
			{name: "10x/" + r.name, streams: alone(r.work, 10), figures: []figure{goodput().atLeast(0.75), p99()}},
			{name: "0.6x/" + r.name, streams: alone(r.work, 0.6), figures: shedsAtMost(0.1), light: r.light},
			{name: "0.8x/" + r.name, streams: alone(r.work, 0.8), figures: shedsAtMost(1), light: r.light},
			{
				name: "recover/" + r.name, light: r.light,
				streams: after(step{r.work, 3}, step{r.work, 0.6}),
				figures: []figure{lastShed().atMost(1), shed()},
			},
			{
				name: "critical/" + r.name, light: r.light,
				streams: []stream{{name: "normal", step: step{r.work, 2.7}}, {name: "critical", step: step{r.work.withPriority("critical"), 0.3}}},
				figures: []figure{inTime().of("critical").atLeast(99.5), goodput()},
			},
			{name: "burst/" + r.name, streams: []stream{{step: step{r.work, 0.3}, burst: 50}}, figures: shedsAtMost(0.1), light: r.light},
		}...)
	}
	return append(all, []scenario{
		{name: "background/one", streams: alone(cpu2ms, 0.3), server: serverSpec{Hogs: 1}, figures: shedsAtMost(0.1)},
		{name: "dependency/slower", streams: after(step{sleeps("10ms"), 1}, step{sleeps("40ms"), 1}), figures: shedsAtMost(1), light: true},
		{name: "dependency/mixed", streams: alone(atRate("/mixed", 1000), 1), deadline: time.Second, figures: shedsAtMost(1), light: true},
		{
			name: "dependency/busier", deadline: time.Second, light: true,
			streams: after(step{sleeps("100ms"), 0.1}, step{sleeps("100ms"), 5}),
			figures: shedsAtMost(1),
		},
		{
			name: "neighbor", light: true,
			streams: []stream{{name: "pool", step: step{pool, 3}}, {name: "neighbor", step: step{sleeps("5ms"), 0.3}}},
			figures: []figure{shed().of("neighbor").atMost(0), goodput().of("pool")},
		},
		{
			name: "max-cpu", streams: alone(cpu2ms, 3), server: serverSpec{MaxCPU: 0.6},
			figures: []figure{cpuShare().atLeast(0.53).atMost(0.67), goodput().atLeast(0.5)},
		},
		{name: "other/200us", streams: alone(cpu200us, 3), figures: untargeted},
		{name: "other/50ms", streams: alone(cpu50ms, 3), deadline: 2500 * time.Millisecond, figures: untargeted},
		{name: "other/reconnect", streams: alone(cpu2ms, 3), reconnect: true, figures: untargeted},
		{name: "other/sleep-cpu", streams: alone(sleepCPU, 3), figures: untargeted},
		{name: "other/four-hogs", streams: alone(cpu2ms, 0.3), server: serverSpec{Hogs: 4}, deadline: time.Second, figures: []figure{shed(), goodput()}},
	}...)
}

// curves are the points of the plot.
func curves() []scenario {
	var all []scenario
	for _, panel := range panels {
		for _, load := range curveLoads {
			all = append(all, scenario{
				name: curveName(panel.name, load), streams: alone(panel.workload, load), figures: []figure{goodput()}, peers: everyPeer,
			})
		}
	}
	return all
}

func curveName(panel string, load float64) string { return fmt.Sprintf("%s/%vx", panel, load) }
