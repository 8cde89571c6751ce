package ledger

import (
	"sync"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/calendar"
)

// calendars gives all of a ledger's keys one tracker for each unit and zone, of which
// there are a few thousand at most.
type calendars struct {
	wall     calendar.Wall
	trackers sync.Map // by [2]string
}

func (c *calendars) tracker(l *driver.Limit) *calendar.Tracker {
	name := [...]string{string(l.Period), l.TimeZone}
	t, known := c.trackers.Load(name)
	if !known {
		t, _ = c.trackers.LoadOrStore(name, calendar.New(string(l.Period), l.TimeZone).Track(c.wall))
	}
	return t.(*calendar.Tracker)
}

// Per returns the length of a limit's period, which for a calendar is the current one's.
func (l *Ledger) Per(now int64, limit *driver.Limit) time.Duration {
	if limit.Algorithm != flow.Calendar {
		return limit.Per
	}
	p, _ := l.calendars.tracker(limit).Current(now)
	return p.Length()
}

// inOtherPeriod reports whether a reply is of another period than a calendar's share, as
// when the store's clock and the instance's are on either side of midnight.
func (a *account) inOtherPeriod(now int64, r *Reply) bool {
	return a.Algorithm == flow.Calendar && (a.usage(now).Reset-r.Usage.Reset).Abs() >= calendar.Slack
}
