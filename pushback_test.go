package weir_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

func TestAPauseHoldsUpNoOtherWaiterOfALimit(t *testing.T) {
	const pause = 30 * time.Second
	type caller struct{ resource, user string }
	shared := weir.Flow("*").Shared().MaxWait(time.Minute)
	byUser := weir.Hotspot("*", "user").Shared().MaxWait(time.Minute)
	for name, c := range map[string]struct {
		rules []weir.Rule
		other caller
	}{
		"a shared rate":  {[]weir.Rule{shared.LeakyBucket(1, time.Second)}, caller{"b", "alice"}},
		"shared slots":   {[]weir.Rule{shared.Concurrency(1)}, caller{"b", "alice"}},
		"a shared key":   {[]weir.Rule{byUser.LeakyBucket(1, time.Second)}, caller{"b", "alice"}},
		"another's keys": {[]weir.Rule{byUser.TokenBucket(9, time.Second), shared.Concurrency(1)}, caller{"a", "bob"}},
	} {
		t.Run(name, func(t *testing.T) {
			guarded(t, func(t *testing.T, s subject) {
				began, first := time.Now(), s.hold("a", user("alice"))
				early := s.waiter(t.Context(), "a", user("alice"))
				queued := s.waiter(t.Context(), c.other.resource, user(c.other.user))
				first.Exit(new(weir.OverQuota(errDown, pause)))
				late := s.waiter(t.Context(), "a", user("alice"))

				require.NoError(t, <-queued)
				require.NoError(t, s.try(c.other.resource, nil, user(c.other.user)))
				assert.LessOrEqual(t, time.Since(began), 2*time.Second)
				require.NoError(t, <-early)
				assert.Equal(t, pause, time.Since(began))
				require.NoError(t, <-late)
			}, c.rules...)
		})
	}
}

func TestALaterPushbackExtendsAPause(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		first, second := s.hold("r"), s.hold("r")
		first.Exit(new(weir.OverQuota(errDown, time.Second)))
		second.Exit(new(weir.OverQuota(errDown, 5*time.Second)))
		time.Sleep(2 * time.Second)
		assert.Equal(t, 3*time.Second, s.refusal("r").RetryAfter)
		time.Sleep(3 * time.Second)
		assert.Equal(t, 1, s.passes(1, "r"))
	}, weir.Flow("r").TokenBucket(100, time.Second))
}

func TestAPauseOutlastsAFloodOfResources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSubject(t, weir.WithMaxResources(1), weir.WithRules(weir.Flow("*").TokenBucket(100, time.Second)))
		require.NoError(t, s.try("tracked", weir.OverQuota(errDown, time.Minute)))
		time.Sleep(10 * time.Second)
		require.NoError(t, s.try("past the cap", weir.OverQuota(errDown, time.Minute)))
		assert.Equal(t, 1, s.passes(1, "also past it"))
		assert.Zero(t, s.passes(1, "tracked")+s.passes(1, "past the cap"))
	})
}

func TestAPushbackWithNoLimitPausesNothing(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		require.Equal(t, 1, s.passes(1, "limited"))
		require.NoError(t, s.try("r", weir.OverQuota(errDown, time.Minute)))
		s.set(weir.Flow("r").TokenBucket(100, time.Second))
		assert.Equal(t, 1, s.passes(1, "r"))
	}, weir.Flow("limited").TokenBucket(100, time.Second))
}
