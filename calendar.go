package weir

import (
	"time"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/calendar"
)

// Period is a unit of the calendar.
type Period = flow.Period

// The periods. A week starts on Monday.
const (
	Day   = flow.Day
	Week  = flow.Week
	Month = flow.Month
	Year  = flow.Year
)

// Calendar admits at most limit in each day, week, month or year, by default in UTC.
func (b FlowBuilder) Calendar(limit int, period Period) FlowBuilder {
	b.choice.set(&b.rule.Spec, flow.Spec{Algorithm: flow.Calendar, Limit: limit, Period: period})
	return b
}

// In sets the time zone of a Calendar. The rule keeps the zone's name, or the offset of
// a [time.FixedZone].
func (b FlowBuilder) In(location *time.Location) FlowBuilder {
	b.rule.TimeZone = zoneName(location)
	return b
}

// Calendar admits at most limit in each day, week, month or year, by default in UTC.
func (b HotspotBuilder) Calendar(limit int, period Period) HotspotBuilder {
	b.choice.set(&b.rule.Spec, flow.Spec{Algorithm: flow.Calendar, Limit: limit, Period: period})
	return b
}

// In sets the time zone of a Calendar. The rule keeps the zone's name, or the offset of
// a [time.FixedZone].
func (b HotspotBuilder) In(location *time.Location) HotspotBuilder {
	b.rule.TimeZone = zoneName(location)
	return b
}

// zoneName makes the rule invalid for the nil that a failed time.LoadLocation returns.
func zoneName(location *time.Location) string {
	if location == nil {
		return "<nil>"
	}
	return calendar.ZoneName(location)
}
