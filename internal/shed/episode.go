package shed

import (
	"sync"
	"sync/atomic"
	"time"
)

// episodeGap is how long after its last refusal an episode ends.
const episodeGap = 500 * time.Millisecond

// episode turns a bottleneck's run of refusals into one beginning and one end.
// The zero value is ready, and it is safe for concurrent use.
type episode struct {
	last   atomic.Int64 // the latest refusal
	change atomic.Pointer[Change]
	mu     sync.Mutex // keeps the reports in order
	// resources is who shares the bottleneck, or nil for the whole process.
	resources atomic.Pointer[[]string]
}

// refuse notes a refusal, of a call to a resource or, if that is empty, for the whole process's sake.
func (e *episode) refuse(s *Shedder, now int64, cause Cause, resource string) {
	e.last.Store(now)
	if e.change.Load() == nil {
		e.begin(s, Change{Resource: resource, Shedding: true, Cause: cause})
	}
}

func (e *episode) begin(s *Shedder, c Change) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.change.Load() != nil {
		return
	}
	if resources := e.resources.Load(); resources != nil {
		for _, name := range *resources {
			if name != c.Resource {
				c.SharedWith = append(c.SharedWith, name)
			}
		}
	}
	e.change.Store(&c)
	s.report(c)
	e.endLater(s, episodeGap)
}

// endLater uses a timer because calls may stop altogether.
func (e *episode) endLater(s *Shedder, wait time.Duration) {
	time.AfterFunc(wait, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		left := episodeGap - time.Duration(s.now()-e.last.Load())
		if left > 0 && !s.closed.Load() {
			e.endLater(s, left)
			return
		}
		ended := *e.change.Swap(nil)
		ended.Shedding = false
		s.report(ended)
	})
}

// current returns the cause of the episode under way, if any.
func (e *episode) current(now int64) Cause {
	if c := e.change.Load(); c != nil && time.Duration(now-e.last.Load()) < episodeGap {
		return c.Cause
	}
	return ""
}
