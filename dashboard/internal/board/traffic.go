package board

import (
	"slices"
	"time"

	"github.com/weir-go/weir"
)

// Rates are calls a second.
type Rates struct {
	Passed   float32 `json:"passed"`
	Flow     float32 `json:"flow"`
	Hotspot  float32 `json:"hotspot"`
	Breaker  float32 `json:"breaker"`
	Overload float32 `json:"overload"`
	Access   float32 `json:"access"`
	Other    float32 `json:"other"`
	Failed   float32 `json:"failed"`
	Shadowed float32 `json:"shadowed"`
}

// Refused sums the reasons.
func (r Rates) Refused() float32 {
	return r.Flow + r.Hotspot + r.Breaker + r.Overload + r.Access + r.Other
}

// mainReason returns the reason that refuses the most.
func (r Rates) mainReason() weir.Reason {
	reasons := []weir.Reason{weir.ReasonFlow, weir.ReasonHotspot, weir.ReasonBreaker, weir.ReasonOverload, weir.ReasonAccess, "other"}
	rates := []float32{r.Flow, r.Hotspot, r.Breaker, r.Overload, r.Access, r.Other}
	if slices.Max(rates) == 0 {
		return ""
	}
	return reasons[slices.Index(rates, slices.Max(rates))]
}

// Point is the traffic of one step of time.
type Point struct {
	// Time is the step's end, in Unix milliseconds.
	Time int64 `json:"time"`
	Rates
	// P50 and P99 are in milliseconds, and 0 when no call ended.
	P50 float32 `json:"p50"`
	P99 float32 `json:"p99"`
	// CPU is the busiest instance's share of what it may use.
	CPU float32 `json:"cpu"`
}

// traffic keeps the whole histogram, as quantiles cannot be added.
type traffic struct {
	Rates
	latency weir.Latency
}

func (t traffic) idle() bool { return t.Rates == Rates{} && t.latency.Count == 0 }

// add changes no slice that t or other holds, so copies of them stay valid.
func (t *traffic) add(other traffic, weight float32) {
	t.Passed += other.Passed * weight
	t.Flow += other.Flow * weight
	t.Hotspot += other.Hotspot * weight
	t.Breaker += other.Breaker * weight
	t.Overload += other.Overload * weight
	t.Access += other.Access * weight
	t.Other += other.Other * weight
	t.Failed += other.Failed * weight
	t.Shadowed += other.Shadowed * weight
	if t.latency.Count == 0 {
		t.latency = other.latency
	} else if other.latency.Count > 0 {
		t.latency = combine(t.latency, other.latency, func(a, b uint64) uint64 { return a + b })
	}
}

func (t traffic) point(at time.Time) Point {
	ms := func(q float64) float32 { return float32(t.latency.Quantile(q).Seconds() * 1000) }
	return Point{Time: at.UnixMilli(), Rates: t.Rates, P50: ms(0.5), P99: ms(0.99)}
}

// between returns the traffic from one reading of a resource to the next.
func between(was, is weir.ResourceStats, seconds float64) traffic {
	if is.Passed < was.Passed || is.Refused.Total() < was.Refused.Total() {
		was = weir.ResourceStats{} // it was evicted, and counts afresh
	}
	rate := func(is, was uint64) float32 { return perSecond(is, was, seconds) }
	t := traffic{Rates: Rates{
		Passed: rate(is.Passed, was.Passed), Failed: rate(is.Failed, was.Failed), Shadowed: rate(is.Shadowed, was.Shadowed),
		Flow: rate(is.Refused.Flow, was.Refused.Flow), Hotspot: rate(is.Refused.Hotspot, was.Refused.Hotspot),
		Breaker: rate(is.Refused.Breaker, was.Refused.Breaker), Overload: rate(is.Refused.Overload, was.Refused.Overload),
		Access: rate(is.Refused.Access, was.Refused.Access), Other: rate(is.Refused.Other, was.Refused.Other),
	}}
	if is.Latency.Count != was.Latency.Count {
		t.latency = combine(is.Latency, was.Latency, rise)
	}
	return t
}

func rise(is, was uint64) uint64 { return is - min(is, was) }

func perSecond(is, was uint64, seconds float64) float32 {
	return float32(float64(rise(is, was)) / seconds)
}

// combine joins two histograms bucket by bucket.
func combine(a, b weir.Latency, join func(a, b uint64) uint64) weir.Latency {
	x, y := a.Buckets, b.Buckets
	var out weir.Latency
	for len(x)+len(y) > 0 {
		var next weir.LatencyBucket
		switch {
		case len(y) == 0 || len(x) > 0 && x[0].Below < y[0].Below:
			next, x = weir.LatencyBucket{Below: x[0].Below, Count: join(x[0].Count, 0)}, x[1:]
		case len(x) == 0 || y[0].Below < x[0].Below:
			next, y = weir.LatencyBucket{Below: y[0].Below, Count: join(0, y[0].Count)}, y[1:]
		default:
			next, x, y = weir.LatencyBucket{Below: x[0].Below, Count: join(x[0].Count, y[0].Count)}, x[1:], y[1:]
		}
		if next.Count > 0 {
			out.Count, out.Buckets = out.Count+next.Count, append(out.Buckets, next)
		}
	}
	return out
}
