package shed

import (
	"sync"
	"sync/atomic"
	"time"
)

// scoutPeriod is the least time between the calls that pass a limit under which
// nothing moves. Without them, calls that never end would keep it shut for good.
const scoutPeriod = 200 * time.Millisecond

// allotment is what a controller asks of slots.
type allotment struct {
	// limit is the calls in flight at which one of standing 0 is refused.
	limit float64
	// headroom is how many more each unit of standing allows.
	headroom float64
	// backlog is the calls from before the limit. They are ahead of any new call, so only those wait for them that are worth being late.
	backlog float64
	// reserved is the least room for privileged calls, which a probe is not worth refusing.
	reserved float64
	// scoutAfter is how long the slots may admit nothing.
	scoutAfter int64
}

// slots enforces a concurrency limit that several gates share. It is safe for
// concurrent use.
type slots struct {
	cause Cause
	// inFlight follows the gates' own counts between ticks, and each tick resets it to their sum.
	inFlight atomic.Int64
	episode  episode

	mu        sync.Mutex // guards the rest
	allotment allotment
	arbiter   arbiter
	admitted  int64 // when a call last was
}

// admit decides on a call, and counts it if it may go.
func (s *slots) admit(c *claim) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	a, v := &s.allotment, s.arbiter.rank(c)
	room := a.limit + v.standing*a.headroom
	if v.standing < 0 {
		room = a.limit + v.standing*min(a.limit, a.headroom)
	}
	if v.standing < modest || v.standing < privileged && !c.tenant {
		room -= a.backlog
	}
	if v.standing >= privileged {
		room = max(room, a.reserved)
	}
	scout := c.scout || c.now-s.admitted > a.scoutAfter && v.standing > outranked
	admitted := float64(s.inFlight.Load()) < room || scout
	s.arbiter.settle(c, v, admitted)
	if admitted {
		s.admitted = c.now
		s.inFlight.Add(1)
	}
	return admitted
}

// usage is what some gates did in a tick.
type usage struct {
	inFlight, slotted, finished, refused float64
	// work sums the baselines of the finished calls.
	work float64
}

func (u *usage) add(r *resource) {
	u.inFlight += r.inFlight
	u.slotted += r.slotted
	u.finished += r.finished
	u.refused += r.refusedNow
	u.work += r.finished * r.work()
}

// update applies a controller's decision.
func (s *slots) update(elapsed float64, u usage, a allotment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allotment = a
	s.arbiter.advance(elapsed, u.work, u.finished)
}

// forget lets go of the flows.
func (s *slots) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arbiter = arbiter{}
}

func (s *slots) charge(key uint64, now int64, work float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arbiter.charge(key, now, work)
}

func (s *slots) correct(key uint64, usual, actual float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arbiter.correct(key, usual, actual)
}

func (s *slots) status(now int64) Bottleneck {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Bottleneck{
		Cause: s.cause, Shedding: s.episode.current(now) != "",
		Limit: max(1, int(s.allotment.limit)), InFlight: int(max(0, s.inFlight.Load())),
		Shed: s.arbiter.shed.report(),
	}
}
