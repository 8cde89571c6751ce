package shed

import (
	"sync"
	"sync/atomic"
	"time"
)

// settled is how long after its last refusal an episode ends.
const settled = 500 * time.Millisecond

// episode turns a run of refusals into one beginning and one end.
type episode struct {
	last  atomic.Int64 // the latest refusal
	cause atomic.Pointer[Cause]
	mu    sync.Mutex // keeps the reports in order
}

func (e *episode) refuse(s *Shedder, resource string, now int64, cause Cause) {
	e.last.Store(now)
	if e.cause.Load() == nil {
		e.begin(s, resource, cause)
	}
}

func (e *episode) begin(s *Shedder, resource string, cause Cause) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cause.CompareAndSwap(nil, &cause) {
		s.report(Change{Resource: resource, Shedding: true, Cause: cause})
		e.endLater(s, resource, settled)
	}
}

// endLater uses a timer because calls may stop altogether.
func (e *episode) endLater(s *Shedder, resource string, wait time.Duration) {
	time.AfterFunc(wait, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if left := settled - time.Duration(s.now()-e.last.Load()); left > 0 && !s.closed.Load() {
			e.endLater(s, resource, left)
			return
		}
		s.report(Change{Resource: resource, Cause: *e.cause.Swap(nil)})
	})
}

// current returns the cause of the episode under way, if any.
func (e *episode) current(now int64) Cause {
	if cause := e.cause.Load(); cause != nil && time.Duration(now-e.last.Load()) < settled {
		return *cause
	}
	return ""
}
