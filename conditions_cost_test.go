package weir_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

type costCase struct {
	name  string
	rules []weir.Rule
}

// conditionCosts sets each kind of condition beside the same rule without one.
func conditionCosts() []costCase {
	const ample = 1e9
	wide := weir.Flow("r").TokenBucket(ample, time.Second)
	byUser := weir.Hotspot("r", "user").TokenBucket(ample, time.Second)
	byPlan := weir.Hotspot("r", "plan").TokenBucket(ample, time.Second)
	var eight []weir.Rule
	for i := range 8 {
		eight = append(eight, wide.When("plan", []string{"free", fmt.Sprint(i)}[min(i, 1)]))
	}
	return []costCase{
		{"flow", []weir.Rule{wide}},
		{"flow when exact", []weir.Rule{wide.When("plan", "trial", "free")}},
		{"flow when pattern", []weir.Rule{wide.When("plan", "fr*")}},
		{"flow when missing", []weir.Rule{wide.When("token", "")}},
		{"flow when carried", []weir.Rule{wide.When("region", "eu")}},
		{"flow unless range", []weir.Rule{wide.Unless("ip", "10.0.0.0/8", "192.168.0.0/16")}},
		{"flow and one skipped", []weir.Rule{wide, byUser.When("plan", "pro")}},
		{"flow one of eight", eight},
		{"hotspot", []weir.Rule{byUser}},
		{"hotspot and plan", []weir.Rule{weir.Hotspot("r", "user", "plan").TokenBucket(ample, time.Second)}},
		{"hotspot and ip", []weir.Rule{weir.Hotspot("r", "user", "ip").TokenBucket(ample, time.Second)}},
		{"slow path", []weir.Rule{byUser, byPlan}},
		{"slow path when exact", []weir.Rule{byUser.When("plan", "trial", "free"), byPlan}},
		{"slow path when carried", []weir.Rule{byUser.When("region", "eu"), byPlan}},
		{"slow path unless range", []weir.Rule{byUser.Unless("ip", "10.0.0.0/8", "192.168.0.0/16"), byPlan}},
		{"slow path and one skipped", []weir.Rule{byUser, byPlan, wide.When("plan", "pro")}},
		{"slow path and ip", []weir.Rule{weir.Hotspot("r", "user", "ip").TokenBucket(ample, time.Second), byPlan}},
		{"hotspot with a range", []weir.Rule{weir.Hotspot("r", "ip").TokenBucket(ample, time.Second).Override("203.0.113.0/24", ample/2)}},
	}
}

func (c costCase) call(tb testing.TB) func() {
	g, err := weir.New(weir.WithRules(c.rules...))
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, g.Close()) })
	r, ctx := g.Resource("r"), context.Background()
	if strings.HasSuffix(c.name, "carried") {
		ctx = weir.ContextWithParams(ctx, weir.Param("region", "eu"))
	}
	return func() {
		entry, err := r.Entry(ctx, user("user-123456"), onPlan("free"), fromIP("203.0.113.77"))
		if err != nil {
			tb.Fatal(err)
		}
		entry.Exit(nil)
	}
}

// BenchmarkQuotas calls one key, and then 200,000 in turn.
func BenchmarkQuotas(b *testing.B) {
	const ample = 1e9
	byUser := weir.Hotspot("r", "user")
	for _, c := range []costCase{
		{"window", []weir.Rule{byUser.FixedWindow(ample, time.Hour)}},
		{"calendar", []weir.Rule{byUser.Calendar(ample, weir.Month)}},
		{"ban", []weir.Rule{byUser.FixedWindow(ample, time.Hour).BanFor(time.Hour)}},
		{"limit from", []weir.Rule{byUser.FixedWindow(ample, time.Hour).LimitFrom("quota")}},
	} {
		for _, size := range []int{1, 200_000} {
			b.Run(fmt.Sprint(c.name, " ", size), func(b *testing.B) {
				g, err := weir.New(weir.WithRules(c.rules...))
				require.NoError(b, err)
				defer g.Close()
				r, keys := g.Resource("r"), make([]string, size)
				for i := range keys {
					keys[i] = fmt.Sprint("user-", i)
				}
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					entry, err := r.Entry(context.Background(), user(keys[i%size]), weir.Param("quota", "900000000"))
					if err != nil {
						b.Fatal(err)
					}
					entry.Exit(nil)
				}
			})
		}
	}
}

func BenchmarkConditionsAndKeys(b *testing.B) {
	for _, c := range conditionCosts() {
		b.Run(c.name, func(b *testing.B) {
			call := c.call(b)
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}
