package board

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/hotspot"
	"github.com/weir-go/weir/internal/report"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func at(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }

func reading(id string, second int, resources ...weir.ResourceStats) Reading {
	return Reading{ID: id, Weight: 1, Report: report.Report{Started: epoch, Snapshot: weir.Snapshot{Time: at(second), Resources: resources}}}
}

func passed(name string, n int) weir.ResourceStats {
	return weir.ResourceStats{Name: name, Passed: uint64(n)}
}

func passedRates(points []Point) (rates []float32) {
	for _, p := range points {
		rates = append(rates, p.Passed)
	}
	return rates
}

func TestRatesIgnoreSkewAndRepeatedReports(t *testing.T) {
	var b Board
	for tick := range 7 {
		ahead, slow := tick+3600, tick/2*2
		b.Update(at(tick), []Reading{reading("a", ahead, passed("r", 10*ahead)), reading("b", slow, passed("r", 5*slow))})
	}
	assert.Equal(t, []float32{10, 15, 15, 15, 15, 15}, passedRates(b.Overview(Query{Resource: "r"}).Points))
}

func TestCountsThatStartAgainMakeNoSpike(t *testing.T) {
	var b Board
	restarted, trimmed := reading("a", 3, passed("r", 9000)), reading("a", 4)
	restarted.Report.Started, trimmed.Report.Started, trimmed.Report.Omitted = at(2), at(2), 1
	back := reading("a", 5, passed("r", 9100))
	back.Report.Started = at(2)
	evicted := reading("a", 2, passed("r", 4))
	for tick, r := range []Reading{reading("a", 0, passed("r", 1000)), reading("a", 1, passed("r", 1010)), evicted, restarted, trimmed, back} {
		b.Update(at(tick), []Reading{r})
	}
	assert.Equal(t, []float32{10, 4, 0, 0, 0}, passedRates(b.Overview(Query{}).Points))
}

func TestQuantilesAreOfTheWholeFleetAndOnlyOfTheStep(t *testing.T) {
	timed := func(buckets ...weir.LatencyBucket) weir.ResourceStats {
		r := weir.ResourceStats{Name: "r", Latency: weir.Latency{Buckets: buckets}}
		for _, b := range buckets {
			r.Latency.Count += b.Count
		}
		return r
	}
	const fast, slow = 1 << 20, 1 << 30 // about 1 ms and 1 s
	old := weir.LatencyBucket{Below: slow, Count: 5000}
	var b Board
	b.Update(at(0), []Reading{reading("a", 0, timed(old)), reading("b", 0)})
	b.Update(at(1), []Reading{
		reading("a", 1, timed(weir.LatencyBucket{Below: fast, Count: 98}, old)),
		reading("b", 1, timed(weir.LatencyBucket{Below: slow, Count: 2})),
	})
	now := b.Overview(Query{}).Now
	assert.InEpsilon(t, 1, now.P50, 0.1)
	assert.InEpsilon(t, 1000, now.P99, 0.1)
}

func TestHistoryLastsTenMinutes(t *testing.T) {
	var b Board
	run := func(from, to int) {
		for tick := from; tick <= to; tick++ {
			b.Update(at(tick), []Reading{reading("a", tick, passed("brief", 7*min(tick, 20)), passed("steady", tick))})
		}
	}
	run(0, 600)
	long := b.Overview(Query{Resource: "brief", Span: Long})
	require.Len(t, long.Points, 120)
	assert.InDeltaSlice(t, []float32{7, 7, 7, 7, 0}, passedRates(long.Points[:5]), 0.001)
	assert.Len(t, b.Overview(Query{Span: Short}).Points, 61)

	run(601, 700)
	assert.Len(t, b.Overview(Query{Span: Long}).Points, 121)
	assert.NotContains(t, b.resources, "brief", "an idle resource costs no history")
}

func TestInstancesComeAndGo(t *testing.T) {
	var b Board
	presences := func() (all []Presence) {
		for _, in := range b.Overview(Query{}).Instances {
			all = append(all, in.Presence)
		}
		return all
	}
	b.Update(at(0), []Reading{reading("dies", 0), reading("sticks", 0)})
	b.Update(at(1), []Reading{reading("dies", 1, passed("r", 50)), reading("sticks", 1, passed("r", 50))})
	b.Update(at(20), []Reading{{ID: "new", Problem: "unreadable"}, reading("sticks", 1)})
	assert.Equal(t, []Presence{Gone, Late, Late}, presences())
	assert.Equal(t, []float32{100, 0}, passedRates(b.Overview(Query{}).Points))

	b.Fail(at(21), errors.New("no route"))
	b.Fail(at(22), errors.New("still no route"))
	b.Update(at(23), nil)
	assert.Equal(t, "still no route", b.Overview(Query{}).Outage)
	b.Update(at(81), []Reading{reading("sticks", 81)})
	assert.Equal(t, []Presence{Gone, Live}, presences())

	var story []string
	for _, e := range b.Overview(Query{}).Changes {
		story = append(story, fmt.Sprint(e.Kind, " ", e.Instance, " ", e.Active))
	}
	assert.Equal(t, []string{"instance new false", "store  false", "store  true", "instance dies false", "instance new true"}, story)
}

func TestRulesAreSummedOverTheFleet(t *testing.T) {
	instance := func(id string, tick int, state breaker.State) Reading {
		r := reading(id, tick, weir.ResourceStats{Name: "pay", Rules: []weir.ResourceRule{
			{Rule: "breaker", Breaker: &breaker.Status{State: state, Calls: 10}},
			{Rule: "keys", Decisions: weir.Decisions{Shadowed: uint64(4 * tick)}},
		}}, passed("quiet", 0))
		r.Report.Rules = []weir.RuleStats{{Name: "keys", Hotspot: &hotspot.Stats{Hottest: []hotspot.Hot{{Value: id, Calls: 3}, {Value: "both", Calls: 2}}}}}
		r.Report.Changes = []weir.Event{{Kind: weir.EventBreaker, Time: epoch, Resource: "pay"}}
		return r
	}
	var b Board
	for tick := range 30 {
		b.Update(at(tick), []Reading{instance("a", tick, breaker.Closed), instance("b", tick, breaker.Open)})
	}
	o := b.Overview(Query{})
	assert.Equal(t, Breakers{[]Breaker{{"pay", "breaker", breaker.Status{State: breaker.Open, Calls: 20}, 1, 2, false, true}}, 1, 1}, o.Breakers)
	assert.Equal(t, hotspot.Hot{Value: "both", Calls: 4}, o.Keys[0].Hot)
	assert.InDelta(t, 8, o.Refusing[0].Shadowed, 0.01)
	assert.Len(t, o.Changes, 2, "an event that every report repeats shows once")

	o = b.Overview(Query{Resource: "quiet"})
	assert.Zero(t, o.Breakers.Total+len(o.Keys)+len(o.Refusing)+len(o.Changes))
}

func TestTableSearchesSortsAndPages(t *testing.T) {
	var b Board
	b.Update(at(0), []Reading{reading("a", 0)})
	b.Update(at(1), []Reading{reading("a", 1, passed("GET /a", 1), passed("GET /b", 3), passed("GET /c", 2), passed("db", 9))})
	names := func(q Query) (all []string) {
		for _, row := range b.Overview(q).Resources.Rows {
			all = append(all, row.Name)
		}
		return all
	}
	assert.Equal(t, []string{"db", "GET /b"}, names(Query{Limit: 2}))
	assert.Equal(t, []string{"GET /c", "GET /a"}, names(Query{Search: "get", Offset: 1, Limit: 9}))
	assert.Equal(t, []string{"GET /a"}, names(Query{Sort: "name", Limit: 1}))
	assert.Len(t, names(Query{Offset: 9, Limit: 9}), 4, "past the end is the last page")
}

func TestFleetTooLargeToReadEachTickKeepsItsRates(t *testing.T) {
	const size = 20
	var (
		b       Board
		reports Reader
	)
	for tick := range 3 * size {
		var report bytes.Buffer
		w := gzip.NewWriter(&report)
		_, err := fmt.Fprintf(w, `{"format": 1, "started": %q, "time": %q, "resources": [{"name": "r", "passed": %d}]}`,
			epoch.Format(time.RFC3339), at(tick).Format(time.RFC3339), 3*tick)
		require.NoError(t, errors.Join(err, w.Close()))
		instances := []cluster.Instance{{ID: "unreadable"}}
		for i := range size {
			instances = append(instances, cluster.Instance{ID: fmt.Sprint(i), Report: report.Bytes()})
		}
		b.Update(at(tick), reports.Read(instances, 0))
	}
	o := b.Overview(Query{})
	assert.InDelta(t, 3*size, o.Now.Passed, 0.01)
	assert.Contains(t, o.Instances[size].Problem, "cannot read")
}
