package weir

import (
	"errors"
	"time"

	"github.com/weir-go/weir/internal/check"
)

// MaxPushback caps what a dependency can ask for with Retry-After. A breaker or a pause
// obeys that much of a longer time, and a retry gives up on one.
const MaxPushback = time.Minute

// markedError is an error with what its caller knows of trying again.
type markedError struct {
	error
	permanent, overQuota bool
	retryAfter           time.Duration
}

func (e *markedError) Unwrap() error { return e.error }

// marksOf gathers the marks on an error.
func marksOf(err error) (all markedError) {
	for e, ok := errors.AsType[*markedError](err); ok; e, ok = errors.AsType[*markedError](e.error) {
		all.permanent, all.overQuota = all.permanent || e.permanent, all.overQuota || e.overQuota
		all.retryAfter = max(all.retryAfter, e.retryAfter)
	}
	return all
}

func mark(marks markedError) error {
	if marks.error == nil {
		return nil
	}
	return &marks
}

// Permanent marks an error that no retry can cure. It counts for a breaker as it would
// unmarked. Like the other marks it wraps err, and returns nil for nil.
func Permanent(err error) error { return mark(markedError{error: err, permanent: true}) }

// RetryAfter marks the error of a dependency that is unavailable, and asked to be left
// alone for d, as with a 503. A retry waits for d, and a breaker that opens stays open
// until then.
func RetryAfter(err error, d time.Duration) error {
	return mark(markedError{error: err, retryAfter: d})
}

// OverQuota marks the error of a dependency whose limit the call has met, as with a 429.
// It is no failure for a breaker. A retry waits for d, which is 0 if it is not known, and
// so does the call's own limit: see [Entry.PushBack].
func OverQuota(err error, d time.Duration) error {
	return mark(markedError{error: err, overQuota: true, retryAfter: d})
}

// PushBack says that the dependency asked to be left alone for d, up to [MaxPushback].
// Call it before the call ends. [Entry.Exit] does so for a marked error.
//
// Under [ClassUnavailable], a breaker of the call that opens stays open until then. Under
// [ClassQuota], the calls that have the same hotspot keys as this one are paused. With no
// hotspot rule, its flow rules are. A paused call waits if MaxWait allows, and is
// otherwise refused. A pause holds in this process only.
func (e Entry) PushBack(class Class, d time.Duration) {
	if d <= 0 || !e.borrow() {
		return
	}
	defer e.giveBack()
	e.call.pushBack(class, d)
}

func (c *call) pushBack(class Class, d time.Duration) {
	until := c.guard.clock.Now() + int64(min(d, MaxPushback))
	switch class {
	case ClassQuota:
		c.findPauses()
		c.limits.Pause(until)
	case ClassUnavailable:
		for i := range c.plan.checks {
			if b, ok := c.plan.checks[i].check.(*check.Breaker); ok {
				b.PushBack(until)
			}
		}
	}
}

func (e markedError) class() Class {
	if e.overQuota {
		return ClassQuota
	}
	return ClassUnavailable
}
