package weir_test

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

func capped(t *testing.T, n int, test func(*testing.T, subject), rules ...weir.Rule) {
	synctest.Test(t, func(t *testing.T) { test(t, newSubject(t, weir.WithMaxResources(n), weir.WithRules(rules...))) })
}

func TestPatterns(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		for _, c := range []struct {
			resource string
			want     int
		}{
			{"GET /own/a", 2}, {"POST /own/a", 2}, {"GET /own/health", 5}, {"/shared/a", 3}, {"/shared/b", 0},
			{"/keyed/a", 1}, {"/keyed/b", 1}, {"/tenant/a", 4}, {"/tenant/b", 0},
		} {
			assert.Equal(t, c.want, g.passes(5, c.resource, user("u")), c.resource)
		}
		assert.Equal(t, []string{"user"}, g.Resource("/keyed/c").Params())
	},
		weir.Flow("/own/*").TokenBucket(2, day).Except("/own/health"),
		weir.Flow("/shared/*").TokenBucket(3, day).Shared(),
		weir.Hotspot("/keyed/*", "user").TokenBucket(1, day),
		weir.Hotspot("/tenant/*", "user").TokenBucket(4, day).Shared())
}

func TestRulesHoldPastTheCap(t *testing.T) {
	capped(t, 10, func(t *testing.T, g subject) {
		passed := 0
		for i := range 1000 {
			passed += g.passes(3, "/user/"+strconv.Itoa(i))
		}
		assert.Equal(t, 2000, passed, "each resource has its own two")
		assert.Equal(t, weir.ReasonAccess, g.refusal("/admin/new").Reason)
		assert.Equal(t, 3, g.passes(5, "GET /named"))
		require.NoError(t, g.try("/pay/a", errDown))
		assert.Equal(t, weir.ReasonBreaker, g.refusal("/pay/a").Reason)
		require.NoError(t, g.try("/pay/b", nil))
		s := g.Snapshot()
		assert.Len(t, s.Resources, 13, "ten, the named one, the overflow and the open breaker")
		assert.EqualValues(t, 1982, s.Resource(weir.OverflowResource).Passed)
		assert.Equal(t, weir.Decisions{Passed: 2000, Refused: 1000}, s.Rule("users").Decisions)
		assert.Equal(t, "resource-cap", s.Warnings[0].Code)
	},
		weir.Flow("/user/*").TokenBucket(2, day).Named("users"), weir.Access("/admin/*", "user").Allow("root"),
		weir.Flow("/named").TokenBucket(3, day), weir.Breaker("/pay/*").ErrorCount(1))
}

func TestOnlyIdleResourcesMakeRoom(t *testing.T) {
	capped(t, 4, func(t *testing.T, g subject) {
		handle := g.Resource("idle")
		entry, err := handle.Entry(t.Context())
		require.NoError(t, err)
		entry.Exit(nil)
		g.passes(1, "used", weir.Cost(1000))
		g.hold("busy")
		require.NoError(t, g.try("open", errDown))
		time.Sleep(time.Hour)
		g.passes(1, "new")
		g.passes(1, "newer")

		var names []string
		for _, r := range g.Snapshot().Resources {
			names = append(names, r.Name)
		}
		assert.Equal(t, []string{weir.OverflowResource, "busy", "new", "open", "used"}, names)
		_, err = handle.Entry(t.Context(), weir.Cost(1001))
		assert.ErrorIs(t, err, weir.ErrBlocked, "the handle lost its rules")
		assert.EqualValues(t, 6, g.Snapshot().Rule("n").Passed)
	}, weir.Flow("*").TokenBucket(1000, day).Named("n"), weir.Breaker("*").ErrorCount(1).OpenFor(day))
}

func TestEvictionLosesNoCharge(t *testing.T) {
	capped(t, 1, func(t *testing.T, g subject) {
		for range 300 {
			time.Sleep(2 * time.Second)
			var passed atomic.Int64
			var wg sync.WaitGroup
			for _, name := range []string{"a", "b", "a", "b"} {
				wg.Go(func() { passed.Add(int64(g.passes(2, name))) })
			}
			wg.Wait()
			require.LessOrEqual(t, passed.Load(), int64(2), "a and b have one each")
		}
	}, weir.Flow("*").TokenBucket(1, time.Second))
}

func TestAccessRulesHoldAgainstThePath(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		outsider := weir.Param("ip", "192.0.2.1")
		for _, path := range []string{"/admin/users", "/admin/", "//admin//x", "/x/../admin/y", "/admin/login/../users", "/secret/", "/admin/../x"} {
			assert.Equal(t, weir.ReasonAccess, g.refusal("/", outsider, weir.AtPath("HEAD", path)).Reason, path)
		}
		for _, path := range []string{"/", "/administrator", "/admin/login"} {
			assert.NoError(t, g.try("/", nil, outsider, weir.AtPath("GET", path)), path)
		}
		assert.NoError(t, g.try("/admin/", nil, outsider, weir.AtPath("GET", "/admin/login")))
		assert.NoError(t, g.try("/", nil, outsider, weir.AtPath("POST", "/secret")))
		assert.NoError(t, g.try("/", nil, weir.Param("ip", "::ffff:10.0.0.1"), weir.AtPath("GET", "/admin/users")))
	}, weir.Access("/admin/*", "ip").Allow("10.0.0.0/8").Except("/admin/login"), weir.Access("GET /secret", "ip").Allow("::1"))
}

func TestResourcesThatRulesOnceNamedDoNotPileUp(t *testing.T) {
	capped(t, 10, func(t *testing.T, g subject) {
		for i := range 100 {
			g.set(weir.Flow(strconv.Itoa(i)).TokenBucket(1, day))
			require.Equal(t, 1, g.passes(2, strconv.Itoa(i)))
		}
		assert.Len(t, g.Snapshot().Resources, 11)
	})
}

func TestTenantsPastTheCapKeepTheirOwnAllowance(t *testing.T) {
	for _, rule := range []weir.Rule{
		weir.Flow("tenant:*").Named("n").TokenBucket(2, day), weir.Hotspot("tenant:*", "user").Named("n").TokenBucket(2, day),
	} {
		capped(t, 100, func(t *testing.T, g subject) {
			const tenants = 12_000
			for _, want := range []int{tenants, tenants, 0} {
				passed := 0
				for i := range tenants {
					passed += g.passes(1, "tenant:"+strconv.Itoa(i), user("u"))
				}
				assert.Equal(t, want, passed)
				time.Sleep(time.Minute) // some now make room, and others take it
			}
			quota, _ := new(g.refusal("tenant:11999", user("u"))).Quota()
			assert.Equal(t, 2, quota.Used)
			require.NoError(t, g.Reset(t.Context(), "n", "tenant:11999", user("u")))
			assert.Equal(t, 2, g.passes(3, "tenant:11999", user("u")))
		}, rule)
	}
}

func TestSlotsPastTheCapAreNotDroppedWhileHeld(t *testing.T) {
	capped(t, 1, func(t *testing.T, g subject) {
		g.hold("first")
		g.hold("held")
		for i := range 10_000 {
			require.Equal(t, 1, g.passes(1, strconv.Itoa(i)))
		}
		assert.Zero(t, g.passes(1, "held"))
	}, weir.Flow("*").Concurrency(1))
}

func TestLongNamesKeepTheirOwnAllowance(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		long := strings.Repeat("x", 5000)
		assert.Equal(t, 1, g.passes(2, long+"a"))
		assert.Equal(t, 1, g.passes(2, long+"b"))
	}, weir.Flow("x*").TokenBucket(1, day))
}

func TestBracketsInANameMeanNothing(t *testing.T) {
	const name = "export [tenant/{id}]"
	rule := weir.Flow(name).TokenBucket(1, day)
	guarded(t, func(t *testing.T, g subject) { assert.Equal(t, 1, g.passes(2, name)) }, rule)
	limiter, err := weir.NewLimiter(rule)
	require.NoError(t, err)
	assert.Equal(t, []bool{true, false}, []bool{limiter.Allow(), limiter.Allow()})
}

// BenchmarkReload changes one of so many suffix patterns, each of which has a resource.
func BenchmarkReload(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			rules := make([]weir.Rule, count)
			for i := range rules {
				rules[i] = weir.Flow("*.ext"+strconv.Itoa(i)).TokenBucket(100, time.Second)
			}
			g, err := weir.New(weir.WithRules(rules...))
			require.NoError(b, err)
			defer g.Close()
			for i := range rules {
				g.Resource("file.ext" + strconv.Itoa(i)).Params()
			}
			for limit := 1; b.Loop(); limit++ {
				rules[0] = weir.Flow("*.ext0").TokenBucket(limit, time.Second)
				require.NoError(b, g.SetRules(rules...))
			}
		})
	}
}
