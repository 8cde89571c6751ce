// Package storetest checks that a [cluster.Store] keeps its contract.
package storetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

// Run checks a store. It calls open for each subtest, which must return a store
// that is empty and shares nothing with the earlier ones. It runs on the real
// clock, for about a second. It skips the checks of [driver.History] and of
// [driver.Fleet.Groups] for a store that returns none.
func Run(t *testing.T, open func(*testing.T) cluster.Store) {
	for _, c := range []struct {
		name  string
		check func(suite)
	}{
		{"AdmitsExactlyTheLimit", admitsExactlyTheLimit},
		{"BatchRunsInOrder", batchRunsInOrder},
		{"NeverFits", neverFits},
		{"SecondLateRefund", secondLateRefund},
		{"ReadSaysTheWait", readSaysTheWait},
		{"Waits", waits},
		{"Recovers", recovers},
		{"RefundChargeReset", refundChargeReset},
		{"RefundUnderAReservation", refundUnderAReservation},
		{"LimitChangeKeepsUse", limitChangeKeepsUse},
		{"MixedLimits", mixedLimits},
		{"WarmUp", warmUp},
		{"Leases", leases},
		{"Calendar", calendarQuota},
		{"LargeNumbers", largeNumbers},
		{"Slots", slots},
		{"SlotsExpire", slotsExpire},
		{"LinkedTakes", linkedTakes},
		{"History", history},
		{"InvalidOps", invalidOps},
		{"Roster", roster},
		{"RosterExpires", rosterExpires},
		{"Groups", groups},
		{"InvalidBeats", invalidBeats},
		{"Rules", rules},
		{"RulesRace", rulesRace},
		{"RulesBounds", rulesBounds},
		{"ActionsAreASecondDocument", actionsAreASecondDocument},
		{"Mailboxes", mailboxes},
	} {
		t.Run(c.name, func(t *testing.T) { c.check(suite{t, open(t)}) })
	}
}

// RunAtomic checks that a store charges all of a call's linked takes or none, even
// while others compete. [Run] also accepts a store that ignores [driver.Op.Linked].
func RunAtomic(t *testing.T, open func(*testing.T) cluster.Store) {
	t.Run("LinkedTakesAreAtomic", func(t *testing.T) { linkedTakesAreAtomic(suite{t, open(t)}) })
}

type suite struct {
	*testing.T
	store cluster.Store
}

func (s suite) batch(ops ...driver.Op) []driver.Result {
	s.Helper()
	results, err := s.store.Do(s.Context(), ops)
	require.NoError(s, err)
	require.Len(s, results, len(ops))
	for _, r := range results {
		require.Empty(s, r.Err)
	}
	return results
}

func (s suite) do(op driver.Op) driver.Result {
	s.Helper()
	return s.batch(op)[0]
}

// until polls, with time to spare for a loaded machine.
func (s suite) until(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		require.True(s, time.Now().Before(deadline), "timed out until %s", what)
	}
}
