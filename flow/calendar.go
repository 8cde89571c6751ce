package flow

import (
	"cmp"
	"fmt"

	"github.com/weir-go/weir/internal/calendar"
	"github.com/weir-go/weir/internal/field"
)

// Period is a unit of the calendar. The zero value is none.
type Period string

// The periods. Each starts at midnight, or at the day's first instant where the clocks
// skip midnight. A week starts on Monday.
const (
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
	Year  Period = "year"
)

// zone returns the time zone under one name for UTC.
func (s Spec) zone() string { return cmp.Or(s.TimeZone, "UTC") }

func (s Spec) checkCalendar(f *field.Faults) {
	if s.Algorithm != Calendar {
		const calendarOnly = "is set, want it only with the algorithm calendar"
		if s.Period != "" {
			f.Add("period", calendarOnly)
		}
		if s.TimeZone != "" {
			f.Add("time_zone", calendarOnly)
		}
		return
	}
	f.OneOf("period", string(s.Period), string(Day), string(Week), string(Month), string(Year))
	if _, err := calendar.LoadZone(s.TimeZone); err != nil {
		f.Add("time_zone", fmt.Sprintf("is %.60q, want a zone such as America/New_York, or an offset such as +09:00: "+
			"on a machine without zone data, a program must import time/tzdata", s.TimeZone))
	}
	if s.TimeZone == calendar.Local && s.Cluster != "" {
		f.Add("time_zone", "is Local, want a named zone with cluster: the machines of a fleet may differ")
	}
}
