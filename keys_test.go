package weir_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/redisstore"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// locallyAndOnRedis gives a test a way to run a rule, first on one guard and then as an
// Exact rule on two.
func locallyAndOnRedis(t *testing.T, test func(t *testing.T, start func(weir.HotspotBuilder) []subject)) {
	t.Run("local", func(t *testing.T) {
		test(t, func(r weir.HotspotBuilder) []subject { return []subject{newSubject(t, weir.WithRules(r))} })
	})
	t.Run("redis", func(t *testing.T) {
		client := redistest.Start(t).Client()
		guard := func() subject {
			return newSubject(t, weir.WithStore(redisstore.New(client, "keys"), cluster.WithTimeout(10*time.Second)))
		}
		fleet := []subject{guard(), guard()}
		test(t, func(r weir.HotspotBuilder) []subject {
			for _, s := range fleet {
				s.set(r.Cluster(cluster.Exact))
			}
			return fleet
		})
	})
}

// modelNetwork returns the addresses that share a key.
func modelNetwork(address string, ipv6Bits int) netip.Prefix {
	addr := netip.MustParseAddr(address).Unmap()
	if addr.Is4() {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	return netip.PrefixFrom(addr, ipv6Bits).Masked()
}

var modelAddresses = []string{
	"10.0.0.1", "::ffff:10.0.0.1", "10.1.2.3", "10.1.3.3", "10.2.0.1", "11.0.0.1",
	"2001:db8::1", "2001:DB8::2", "2001:db8:0:1::1", "2001:db8:0:100::1", "2001:db8:1::1", "2001:db9::1",
}

func TestKeysOfSeveralParamsAgreeWithAModel(t *testing.T) {
	type key struct {
		a, b    string
		network netip.Prefix
	}
	texts := []string{"", ",", `\`, `\,`, "x", "x,", ",x", `x\`}
	locallyAndOnRedis(t, func(t *testing.T, start func(weir.HotspotBuilder) []subject) {
		for seed := range uint64(6) {
			rng, name, bits := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint(seed), []int{48, 64, 128}[seed%3]
			addresses, skips := []string{pick(rng, modelAddresses), pick(rng, modelAddresses[6:]), "2001:db8::1"}, seed%2 == 1
			vip := key{",x", `x\`, modelNetwork(addresses[0], bits)}
			rule := weir.Hotspot("r", "a", "b", "ip").Named(name).SlidingLog(1, day).IPv6Prefix(bits).Override(hotspot.JoinKey(vip.a, vip.b, addresses[0]), 2)
			if skips {
				rule = rule.SkipMissing()
			}
			fleet, used := start(rule), map[key]int{}
			for i := range 300 {
				s, address := pick(rng, fleet), pick(rng, addresses)
				k, limit := key{pick(rng, texts), pick(rng, texts), modelNetwork(address, bits)}, 1
				if i%40 == 0 {
					k, address = vip, addresses[0]
				}
				if k == vip {
					limit = 2
				}
				ctx, opts := t.Context(), []weir.CallOption{fromIP(address), weir.Param("b", k.b), weir.Param("a", k.a)}
				switch step := rng.IntN(10); step {
				case 0:
					require.NoError(t, s.Reset(ctx, name, "", opts...))
					delete(used, k)
				case 1:
					quota, err := s.Usage(ctx, name, "", opts...)
					require.NoError(t, err)
					require.Equal(t, [2]int{used[k], limit}, [2]int{quota.Used, quota.Limit}, "seed %d: %+v", seed, k)
				default:
					if step < 5 { // the slow path
						ctx, opts = weir.ContextWithParams(ctx, opts[0]), opts[1:]
					}
					entry, err := s.Entry(ctx, "r", opts...)
					entry.Exit(nil)
					exempt := skips && (k.a == "" || k.b == "")
					require.Equal(t, exempt || used[k] < limit, err == nil, "seed %d: %+v", seed, k)
					if err == nil && !exempt {
						used[k]++
					}
				}
			}
		}
	})
}

func TestRangesAgreeWithAModel(t *testing.T) {
	ranges := []string{"0.0.0.0/0", "10.0.0.0/8", "10.0.0.0/15", "10.1.0.0/16", "10.1.2.0/24", "10.1.2.3/32", "::/0", "2001:db8::/32", "2001:db8::/48"}
	locallyAndOnRedis(t, func(t *testing.T, start func(weir.HotspotBuilder) []subject) {
		for seed := range uint64(12) {
			rng, name, bits, byPlan := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint(seed), []int{48, 56, 64}[seed%3], seed%4 == 0
			rule, limits := weir.Hotspot("r", "ip").IPv6Prefix(bits), map[string]int{}
			for range 5 {
				limits[pick(rng, ranges)] = rng.IntN(5)
			}
			for text, limit := range limits {
				rule = rule.Override(text, limit)
			}
			if byPlan {
				rule = weir.Hotspot("r", "user").LimitBy("ip", limits)
			}
			fleet, seen := start(rule.Named(name).SlidingLog(2, day)), map[netip.Prefix]bool{}
			for i, address := range modelAddresses {
				network := modelNetwork(address, bits)
				limit, narrowest := 2, -1
				for text, its := range limits {
					if r := netip.MustParsePrefix(text); r.Contains(network.Addr()) && r.Bits() > narrowest {
						limit, narrowest = its, r.Bits()
					}
				}
				opts := []weir.CallOption{fromIP(address), user(strconv.Itoa(i))}
				quota, err := fleet[0].Usage(t.Context(), name, "", opts...)
				require.NoError(t, err)
				require.Equal(t, limit, quota.Limit, "seed %d: %s under %v", seed, address, limits)
				if seen[network] && !byPlan {
					limit = 0 // another address has used it up
				}
				seen[network] = true
				require.Equal(t, limit, pick(rng, fleet).passes(5, "r", opts...), "seed %d: %s under %v", seed, address, limits)
			}
		}
	})
}

func TestConditionsHoldAcrossAFleet(t *testing.T) {
	locallyAndOnRedis(t, func(t *testing.T, start func(weir.HotspotBuilder) []subject) {
		fleet := start(weir.Hotspot("r", "user").SlidingLog(3, day).When("plan", "free").Unless("ip", "10.0.0.0/8"))
		first, last := fleet[0], fleet[len(fleet)-1]
		assert.Equal(t, 5, first.passes(5, "r", user("a"), onPlan("pro")))
		assert.Equal(t, 5, first.passes(5, "r", user("a"), onPlan("free"), fromIP("10.0.0.1")))
		assert.Equal(t, 3, first.passes(2, "r", user("a"), onPlan("free"))+last.passes(2, "r", user("a"), onPlan("free")))
	})
}

func TestAKeyOfSeveralParamsTakesABanAndALimitOfItsOwn(t *testing.T) {
	locallyAndOnRedis(t, func(t *testing.T, start func(weir.HotspotBuilder) []subject) {
		fleet := start(weir.Hotspot("r", "ip", "user").Named("n").SlidingLog(1, time.Hour).LimitFrom("quota").BanFor(day))
		first, last, key := fleet[0], fleet[len(fleet)-1], []weir.CallOption{fromIP("2001:db8::1"), user("a"), weir.Param("quota", "3")}
		assert.Equal(t, 3, first.passes(5, "r", key...))
		assert.Greater(t, last.refusal("r", fromIP("2001:db8::2"), user("a")).RetryAfter, 23*time.Hour)
		assert.Equal(t, 1, last.passes(1, "r", fromIP("2001:db8::1"), user("b")))
		require.NoError(t, first.Reset(t.Context(), "n", "", key...))
		assert.Equal(t, 3, first.passes(5, "r", key...))
	})
}

func TestUsageAndResetNeedNoPlanForAKeyInUse(t *testing.T) {
	locallyAndOnRedis(t, func(t *testing.T, start func(weir.HotspotBuilder) []subject) {
		base := weir.Hotspot("r", "user").LimitBy("plan", map[string]int{"pro": 20})
		for name, rule := range map[string]weir.HotspotBuilder{
			"bucket": base.TokenBucket(2, day), "log": base.SlidingLog(2, day), "window": base.SlidingWindow(2, day), "none by default": base.TokenBucket(0, day),
		} {
			fleet := start(rule.Named(name))
			caller, operator := fleet[0], fleet[len(fleet)-1]
			caller.passes(15, "r", user("a"), onPlan("pro"))
			quota, err := operator.Usage(t.Context(), name, "", user("a"))
			require.NoError(t, err)
			assert.Equal(t, [3]int{20, 15, 5}, [3]int{quota.Limit, quota.Used, quota.Remaining}, name)
			require.NoError(t, operator.Reset(t.Context(), name, "", user("a")))
			assert.Equal(t, 20, caller.passes(25, "r", user("a"), onPlan("pro")), name)
		}
	})
}

func TestEachCombinationOfRepeatedValuesIsCharged(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		many := func(param string, n int) weir.CallOption {
			return weir.ParamValues(param, strings.Fields("0 1 2 3 4 5 6 7 8 9 10")[:n])
		}
		assert.True(t, s.refusal("r", many("a", 11), many("b", 10)).Never)
		assert.Equal(t, 1, s.passes(2, "r", many("a", 2), many("b", 2)))
		assert.Zero(t, s.passes(1, "r", weir.Param("a", "1"), weir.Param("b", "0")))
		assert.Equal(t, 1, s.passes(1, "r", weir.Param("a", "1"), weir.Param("b", "2")))
	}, weir.Hotspot("r", "a", "b").TokenBucket(1, day))
}

func TestOnlyTheSecretPartOfAKeyIsMasked(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		var refused []string
		s.Subscribe(func(e weir.Event) { refused = append(refused, e.Key) }, weir.EventRefusal)
		s.passes(2, "r", fromIP("2001:db8::1"), weir.Param("header:Key", strings.Repeat("s3cret,", 30)))
		s.passes(1, "r", fromIP("10.0.0.1"), weir.Param("header:Key", strings.Repeat("s3cret,", 3000)))
		synctest.Wait()
		stats := s.Snapshot().Rule("hotspot:r:ip,header:Key:token-bucket:1d")
		assert.Equal(t, []string{"ip", "header:Key"}, stats.Params)
		require.Len(t, stats.Hotspot.Hottest, 2)
		assert.Regexp(t, `^2001:db8::/64,•••\w{8}$`, stats.Hotspot.Hottest[0].Value)
		assert.Regexp(t, `^•••\w{8}$`, stats.Hotspot.Hottest[1].Value, "it is too long to keep whole")
		assert.Equal(t, []string{stats.HotKeys[0].Value}, refused)
	}, weir.Hotspot("r", "ip", "header:Key").TokenBucket(1, day))
}

func TestARuleStartsAfreshOnlyIfItsKeysChange(t *testing.T) {
	rule := func(params ...string) weir.HotspotBuilder {
		return weir.Hotspot("r", params[0], params[1:]...).Named("n").TokenBucket(1, day)
	}
	guarded(t, func(t *testing.T, s subject) {
		passes := func(r weir.Rule) int {
			s.set(r)
			return s.passes(5, "r", fromIP("10.0.0.1"), user("a"))
		}
		assert.Equal(t, 1, passes(rule("ip")))
		assert.Equal(t, 2, passes(rule("ip").Override("10.0.0.0/8", 3)))
		assert.Equal(t, 1, passes(rule("ip").Override("10.0.0.0/8", 3).Override("10.0.0.0/24", 4)))
		assert.Equal(t, 1, passes(rule("ip", "user")))
		assert.Zero(t, passes(rule("ip", "user").IPv6Prefix(64)))
		assert.Equal(t, 1, passes(rule("ip", "user").IPv6Prefix(48)))
	})
}

func TestALimiterHoldsSlotsForAKeyOfSeveralParams(t *testing.T) {
	l, err := weir.NewLimiter(weir.Hotspot("r", "user", "plan").Concurrency(1).MaxWait(0))
	require.NoError(t, err)
	defer l.Close()
	assert.Equal(t, []bool{true, true, false}, []bool{l.Allow(user("a"), onPlan("x")), l.Allow(user("a"), onPlan("y")), l.Allow(user("a"), onPlan("y"))})
	l.Release(onPlan("y"), user("a"))
	assert.Equal(t, []bool{false, true}, []bool{l.Allow(user("a"), onPlan("x")), l.Allow(user("a"), onPlan("y"))})

	ctx := weir.ContextWithParams(context.Background(), onPlan("z"))
	require.NoError(t, l.Wait(ctx, user("a")))
	require.ErrorIs(t, l.Wait(ctx, user("a")), weir.ErrBlocked)
	l.ReleaseContext(ctx, user("a"))
	require.NoError(t, l.Wait(ctx, user("a")))
	assert.True(t, l.Allow())
	l.Release()
	assert.True(t, l.Allow())
}

func TestBadKeysAreFaults(t *testing.T) {
	byIP, pair := weir.Hotspot("r", "ip"), weir.Hotspot("r", "ip", "user")
	for want, r := range map[string]weir.HotspotBuilder{
		`param has "ip" twice`:                      weir.Hotspot("r", "ip", "ip"),
		"param has 5 params, want at most 4":        weir.Hotspot("r", "a", "b", "c", "d", "e"),
		`param is "", want 1 to`:                    weir.Hotspot("r", "a", ""),
		"ipv6_prefix is 0, want 16 to 128":          byIP.IPv6Prefix(0),
		"whose key has the param ip":                weir.Hotspot("r", "user").IPv6Prefix(48),
		"want a /48 or wider":                       byIP.IPv6Prefix(48).Override("2001:db8::/64", 1),
		`has "10.0.0/8", want an address`:           byIP.Override("10.0.0/8", 1),
		"has two limits for 10.0.0.0/8":             byIP.Override("10.0.0.0/8", 1).Override("10.1.0.0/8", 2),
		`is not 2 values with commas`:               pair.Override("10.0.0.1", 1),
		"for a range, use limit_by: ip":             pair.Override("10.0.0.0/8,alice", 1),
		`limits has "office", want an address or a`: pair.LimitBy("ip", map[string]int{"office": 1}),
	} {
		_, err := weir.Collect(r.TokenBucket(1, day))
		assert.ErrorContains(t, err, want)
	}
	_, err := weir.Collect(byIP.TokenBucket(1, day), byIP.TokenBucket(9, day).IPv6Prefix(48))
	require.NoError(t, err, "the two have names of their own")
}
