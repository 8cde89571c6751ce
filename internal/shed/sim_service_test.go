package shed_test

import (
	"math"
	"slices"
	"time"
)

// A handler starts and ends on a processor.
type handler func(req *request, done func())

func fixed(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

func scaled(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// logNormal has a mean, and a long tail if sigma is near 1.
func (s *sim) logNormal(mean time.Duration, sigma float64) func() time.Duration {
	return func() time.Duration { return scaled(mean, math.Exp(sigma*s.NormFloat64()-sigma*sigma/2)) }
}

func (s *sim) computes(d func() time.Duration) handler {
	return func(req *request, done func()) { s.compute(req.stretch(d()), done) }
}

func (s *sim) sleeps(d func() time.Duration) handler {
	return func(_ *request, done func()) { s.sleep(d(), done) }
}

// holding keeps memory for as long as the handler runs.
func (h handler) holding(s *sim, size int64) handler {
	return func(req *request, done func()) {
		s.allocate(size)
		h(req, func() {
			s.allocate(-size)
			done()
		})
	}
}

func (h handler) then(next handler) handler {
	return func(req *request, done func()) { h(req, func() { next(req, done) }) }
}

// pool is a dependency that serves some calls at a time.
type pool struct {
	*sim
	free    int
	waiting []*waiter
	// atRandom picks any waiter next, as database/sql does, and not the first.
	atRandom bool
	// cancels lets a call leave the queue when its client hangs up.
	cancels bool
	// No call ends from hangsAt until hangsUntil.
	hangsAt, hangsUntil time.Duration
}

type waiter struct{ serve func() }

func (s *sim) newPool(size int) *pool { return &pool{sim: s, free: size} }

// pool serves one route's calls, in order.
func (s *sim) pool(size int, d func() time.Duration) handler { return s.newPool(size).holds(d) }

func (p *pool) holds(d func() time.Duration) handler {
	return func(req *request, done func()) {
		p.yield()
		w := &waiter{func() {
			hold := req.stretch(d())
			if p.now+hold >= p.hangsAt && p.now < p.hangsUntil {
				hold += p.hangsUntil - p.now
			}
			p.after(hold, func() {
				p.free++
				p.next()
				p.enqueue(done)
			})
		}}
		p.waiting = append(p.waiting, w)
		p.next()
		if p.cancels && req.timeout > 0 {
			p.after(max(0, req.at+req.timeout-p.now), func() { p.cancel(w, done) })
		}
	}
}

func (p *pool) cancel(w *waiter, done func()) {
	if i := slices.Index(p.waiting, w); i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
		p.enqueue(done)
	}
}

func (p *pool) next() {
	if p.free == 0 || len(p.waiting) == 0 {
		return
	}
	if p.atRandom {
		i := p.IntN(len(p.waiting))
		p.waiting[0], p.waiting[i] = p.waiting[i], p.waiting[0]
	}
	w := p.waiting[0]
	p.waiting = p.waiting[1:]
	p.free--
	w.serve()
}
