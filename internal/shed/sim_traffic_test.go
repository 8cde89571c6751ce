package shed_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

var traceStep = flag.Duration("trace", 0, "print what a simulated stream gets, in steps of this length")

// stream is a class of requests, and their record.
type stream struct {
	*sim
	// pick chooses a request's route, and may fill in the request.
	pick func(*request) *route
	// routes are those of a mix, the busiest first.
	routes []*route
	// Clients hang up after timeout, if it is set, and try again so many times.
	timeout  time.Duration
	retries  int
	requests []*request
	// inFlight counts the calls in handlers.
	inFlight, mostInFlight int
}

// route is a resource, and the stream of the requests that go to it alone.
type route struct {
	stream
	gate    *shed.Gate
	handler handler
	// work is what a call costs, against the mean of its stream.
	work float64
}

type request struct {
	shed.Call
	at, latency, timeout time.Duration
	// cost multiplies the time that it holds a processor or a pool, if it is set.
	cost, work float64
	refused    shed.Cause
}

func (r *request) stretch(d time.Duration) time.Duration {
	if r.cost == 0 {
		return d
	}
	return scaled(d, r.cost)
}

func (s *sim) route(h handler) *route {
	s.gates++
	r := &route{gate: s.shedder.NewGate(fmt.Sprint("route ", s.gates)), handler: h, work: 1}
	r.stream = stream{sim: s, pick: func(*request) *route { return r }}
	return r
}

// mix spreads requests over routes by their shares of the traffic.
func (s *sim) mix(routes []*route, shares []float64) *stream {
	upTo := slices.Clone(shares)
	for i := 1; i < len(upTo); i++ {
		upTo[i] += upTo[i-1]
	}
	return &stream{sim: s, routes: routes, pick: func(*request) *route {
		i, _ := slices.BinarySearch(upTo, s.Float64()*upTo[len(upTo)-1])
		return routes[i]
	}}
}

// manyRoutes has traffic by Zipf's law with an exponent, and costs up to a ratio
// apart that average 1.
func (s *sim) manyRoutes(n int, exponent, costRatio float64, serve func(cost float64) handler) *stream {
	shares, costs, routes := make([]float64, n), make([]float64, n), make([]*route, n)
	var traffic, work float64
	for i := range n {
		shares[i], costs[i] = math.Pow(float64(i+1), -exponent), math.Pow(costRatio, s.Float64())
		traffic += shares[i]
		work += shares[i] * costs[i]
	}
	for i, cost := range costs {
		routes[i] = s.route(serve(cost * traffic / work))
		routes[i].work = cost * traffic / work
	}
	return s.mix(routes, shares)
}

// with returns a new stream to the same routes, whose requests are edited.
func (t *stream) with(edit func(*request)) *stream {
	return &stream{sim: t.sim, routes: t.routes, timeout: t.timeout, pick: func(req *request) *route {
		edit(req)
		return t.pick(req)
	}}
}

// from spreads requests evenly over some tenants.
func (t *stream) from(class string, tenants int) *stream {
	return t.with(func(req *request) { req.Tenant = fmt.Sprint(class, t.IntN(tenants)) })
}

func (t *stream) send(p rule.Priority) { t.try(p, t.retries, func(bool) {}) }

// try makes a request, and tells whether its last attempt was answered.
func (t *stream) try(p rule.Priority, retries int, ended func(answered bool)) {
	req := &request{Call: shed.Call{Priority: p}, at: t.now, latency: time.Hour, timeout: t.timeout}
	r := t.pick(req)
	req.work = r.work * float64(req.stretch(sec)) / float64(sec)
	t.requests = append(t.requests, req)
	over := false
	end := func(answered bool) {
		switch {
		case over:
		case answered || retries == 0:
			ended(answered)
		default:
			t.try(p, retries-1, ended)
		}
		over = true
	}
	if t.timeout > 0 {
		t.after(t.timeout, func() { end(false) })
	}
	t.enqueue(func() { t.compute(overhead, func() { t.serve(r, req, end) }) })
}

func (t *stream) serve(r *route, req *request, end func(answered bool)) {
	ticket, calm := r.gate.AdmitCalm(t.clock())
	if !calm {
		ticket, req.refused = r.gate.Admit(t.clock(), req.Call)
	}
	if req.refused != "" {
		t.yield()
		end(false)
		return
	}
	t.inFlight++
	t.mostInFlight = max(t.mostInFlight, t.inFlight)
	r.handler(req, func() {
		t.inFlight--
		req.latency = t.now - req.at
		outcome := rule.Success
		if req.timeout > 0 && req.latency >= req.timeout {
			outcome = rule.Ignored
		}
		r.gate.Done(ticket, t.clock(), outcome)
		t.yield()
		end(outcome == rule.Success)
	})
}

// offer schedules Poisson arrivals.
func (t *stream) offer(rate float64, from, until time.Duration, p rule.Priority) {
	var next func()
	gap := func() time.Duration { return t.exponential(time.Duration(float64(sec) / rate)) }
	next = func() {
		if t.now < until {
			t.send(p)
			t.after(gap(), next)
		}
	}
	t.after(from-t.now+gap(), next)
}

// workers are a closed loop of clients, which join evenly over a time.
type workers struct {
	count                      int
	from, joining, until, rest time.Duration
	priority                   rule.Priority
}

// loop has each worker call again as soon as it is answered, and rest when it is not.
func (t *stream) loop(w workers) {
	var call func()
	call = func() {
		if t.now >= w.until {
			return
		}
		t.try(w.priority, 0, func(answered bool) {
			if answered {
				call()
			} else {
				t.after(w.rest, call)
			}
		})
	}
	for i := range w.count {
		t.after(w.from-t.now+w.joining*time.Duration(i)/time.Duration(w.count), call)
	}
}

// bursts schedules calls that come at once in each second.
func (t *stream) bursts(size int, until time.Duration) {
	for at := sec / 2; at < until; at += sec {
		t.after(at, func() {
			for range size {
				t.send(rule.Normal)
			}
		})
	}
}

type score struct {
	good, work float64 // answers in time, a second: by count, and by their cost
	shed, kept float64 // shares: refused, and answered in time
	p99        time.Duration
}

// score runs the simulation on, and counts the requests of a span, of the
// given priorities or of all.
func (t *stream) score(from, until, deadline time.Duration, only ...rule.Priority) score {
	for at := t.now; *traceStep > 0 && at < until; at += *traceStep {
		t.run(at + *traceStep)
		fmt.Printf("%7v %s", at, describe(t.shedder.Status()))
		fmt.Printf(" | %.2f\n", t.count(max(0, at-*traceStep), at+1, deadline, only).figures())
	}
	t.run(max(t.now, until+5*sec))
	return t.count(from, until, deadline, only)
}

func (s score) figures() []float64 {
	return []float64{s.good, s.work, s.shed, s.kept, float64(s.p99.Milliseconds())}
}

func describe(status shed.Status) (text string) {
	for _, b := range status.Bottlenecks {
		text += fmt.Sprintf("[%s %d: %d/%d %v] ", b.Cause[:3], b.ID, b.InFlight, b.Limit, b.Delay.Round(ms))
	}
	return text
}

func (t *stream) count(from, until, deadline time.Duration, only []rule.Priority) score {
	var sent, shed, good, work float64
	latencies := []time.Duration{0}
	for _, req := range t.requests {
		if req.at < from || req.at >= until || len(only) > 0 && !slices.Contains(only, req.Priority) {
			continue
		}
		sent++
		if req.refused != "" {
			shed++
			continue
		}
		latencies = append(latencies, req.latency)
		if req.latency <= deadline {
			good++
			work += req.work
		}
	}
	slices.Sort(latencies)
	span := (until - from).Seconds()
	return score{good / span, work / span, shed / sent, good / sent, latencies[(len(latencies)-1)*99/100]}
}
