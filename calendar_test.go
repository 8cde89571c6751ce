package weir_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/internal/testkit/fleettest"
)

// A bubble starts on 1 January 2000, in a leap year.
func TestCalendarMonths(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	f, h := weir.Flow("r").Calendar(3, weir.Month).In(newYork), weir.Hotspot("r", "user").In(newYork).Calendar(3, weir.Month)
	for name, r := range map[string]weir.Rule{
		"flow": f, "hotspot": h, "exact flow": f.Cluster(cluster.Exact), "exact hotspot": h.Cluster(cluster.Exact), "split": f.Cluster(cluster.Split),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := memstore.New()
				for month := time.January; month <= time.May; month++ {
					next := time.Date(2000, month, 1, 0, 0, 0, 0, newYork)
					time.Sleep(time.Until(next) - time.Minute) // with no guard, whose heartbeats would take long
					s := newSubject(t, weir.WithRules(r), weir.WithStore(store))
					require.NoError(t, s.Reset(t.Context(), s.Snapshot().Rules[0].Name, "r", user("a")))
					require.Equal(t, 3, s.passes(5, "r", user("a")), month)
					refusal := s.refusal("r", user("a"))
					quota, _ := refusal.Quota()
					assert.Equal(t, time.Until(next), refusal.RetryAfter, month)
					assert.Equal(t, time.Until(next), quota.Reset, month)
					assert.Equal(t, next.Sub(next.AddDate(0, -1, 0)), quota.Per, month)
					time.Sleep(time.Until(next) - time.Microsecond)
					require.Zero(t, s.passes(1, "r", user("a")), month)
					time.Sleep(time.Microsecond)
					require.Equal(t, 3, s.passes(5, "r", user("a")), month)
					require.NoError(t, s.Close())
				}
			})
		})
	}
}

func TestCalendarWaitsForMidnight(t *testing.T) {
	r := weir.Flow("r").Calendar(2, weir.Day).MaxWait(time.Minute)
	for _, r := range []weir.Rule{r, r.Cluster(cluster.Exact)} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(day - 10*time.Second)
			s := newSubject(t, weir.WithRules(r), weir.WithStore(memstore.New()))
			assert.Equal(t, 4, s.passes(5, "r"))
			assert.Equal(t, "2000-01-02 00:00:00", time.Now().UTC().Format(time.DateTime))
		})
	}
}

func TestCalendarKeepsUseThroughEditsAndFloods(t *testing.T) {
	r := weir.Hotspot("r", "user").MaxKeys(500).Named("n")
	guarded(t, func(t *testing.T, s subject) {
		require.Equal(t, 4, s.passes(4, "r", user("a")))
		for i := range 20_000 {
			s.passes(1, "r", user(fmt.Sprint(i)))
		}
		s.set(r.Calendar(6, weir.Year))
		assert.Equal(t, 1, s.passes(1, "r", user("a")))
		s.set(r.Calendar(7, weir.Year).In(time.FixedZone("", 3600)))
		assert.Equal(t, 2, s.passes(9, "r", user("a")))
		require.NoError(t, s.Reset(t.Context(), "n", "", user("a")))
		assert.Equal(t, 7, s.passes(9, "r", user("a")))
	}, r.Calendar(5, weir.Year))
}

func TestCalendarThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(day - time.Minute)
		store := fleettest.NewStore()
		guards := fleettest.Guards(t, 2, store, fleetRules(weir.Hotspot("r", "user").Calendar(100, weir.Day).Cluster(cluster.Exact)))
		time.Sleep(3 * time.Second)
		require.Equal(t, 60, fleetPasses(t, guards, 60, "r", user("a")))
		store.Fail(errDown)
		assert.InDelta(t, 40, fleetPasses(t, guards, 100, "r", user("a")), 1, "what was left")
		assert.Equal(t, 57*time.Second, subject{guards[0], t}.refusal("r", user("a")).RetryAfter)
		time.Sleep(time.Minute)
		assert.Equal(t, 30, fleetPasses(t, guards, 30, "r", user("a")))
		store.Mend()
		time.Sleep(3 * time.Second)
		assert.Equal(t, 70, fleetPasses(t, guards, 100, "r", user("a")), "only the new day's use is written back")
		time.Sleep(time.Second)
		store.Wipe()
		assert.Zero(t, fleetPasses(t, guards, 10, "r", user("a")), "a lost key is put back")
	})
}

func TestCalendarMistakes(t *testing.T) {
	f := weir.Flow("r")
	for want, r := range map[string]weir.Rule{
		"want one of day, week, month, year": f.Calendar(1, "quarter"),
		"only with the algorithm calendar":   f.FixedWindow(1, day).In(time.UTC),
		`time_zone is "<nil>"`:               f.Calendar(1, weir.Day).In(nil),
		"want a named zone":                  f.Calendar(1, weir.Day).In(time.Local).Cluster(cluster.Exact),
		"is leased":                          f.Calendar(1, weir.Day).Cluster(cluster.Leased),
		"is both calendar:day":               f.Calendar(1, weir.Day).Calendar(9, weir.Month),
	} {
		_, err := weir.Collect(r)
		assert.ErrorContains(t, err, want)
	}
}

func TestCalendarInShadow(t *testing.T) {
	r := weir.Hotspot("r", "user").Named("n").Calendar(3, weir.Day)
	for name, r := range map[string]weir.HotspotBuilder{"local": r, "exact": r.Cluster(cluster.Exact)} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(day - 10*time.Second)
			s := newSubject(t, weir.WithRules(r.Shadow()), weir.WithStore(memstore.New()))
			assert.Equal(t, 5, s.passes(5, "r", user("a")), name)
			assert.EqualValues(t, 2, s.Snapshot().Rule("n").Shadowed, name)
			time.Sleep(10 * time.Second)
			assert.Equal(t, 2, s.passes(2, "r", user("a")), name)
			assert.EqualValues(t, 2, s.Snapshot().Rule("n").Shadowed, "%s: a new day", name)
			s.set(r)
			assert.Equal(t, 1, s.passes(5, "r", user("a")), "%s: what was used in shadow counts", name)
			assert.Equal(t, day, s.refusal("r", user("a")).RetryAfter, name)
		})
	}
}
