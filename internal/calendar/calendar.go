// Package calendar finds days, weeks, months and years in a time zone, and follows
// them by the system clock. Its times are nanoseconds since the Unix epoch.
package calendar

import (
	"sort"
	"time"
)

// The units, under their names in package flow.
const (
	day   = "day"
	week  = "week"
	month = "month"
	year  = "year"
)

// Calendar divides time into periods. It is immutable. Make one with [New].
type Calendar struct {
	unit, zone string
	location   *time.Location
}

// New returns the calendar of a valid unit, in a zone that [LoadZone] has accepted.
func New(unit, zone string) Calendar {
	location, err := LoadZone(zone)
	if err != nil {
		panic(err) // a zone that has loaded once always does
	}
	return Calendar{unit, zone, location}
}

// Period is the time from Start to just before End.
type Period struct{ Start, End int64 }

// Length is 23 or 25 hours for a day on which the clocks change.
func (p Period) Length() time.Duration { return time.Duration(p.End - p.Start) }

// Slack is half of an ordinary day. Two estimates of a period's end that are further
// apart than this are of different periods.
const Slack = 12 * time.Hour

// PeriodAt returns the period that holds an instant. A week starts on Monday, as in ISO 8601.
func (c Calendar) PeriodAt(t int64) Period {
	const daysInWeek = 7
	local := time.Unix(0, t).In(c.location)
	y, m, d := local.Date()
	var years, months, days int
	switch c.unit {
	case day:
		days = 1
	case week:
		d, days = d-int(local.Weekday()-time.Monday+daysInWeek)%daysInWeek, daysInWeek
	case month:
		d, months = 1, 1
	case year:
		m, d, years = time.January, 1, 1
	}
	date := time.Date(y, m, d, 0, 0, 0, 0, time.UTC)
	p := Period{End: c.firstInstant(date)}
	// Clocks that go back over midnight show yesterday's date again, so this may take two steps.
	for p.End <= t {
		date = date.AddDate(years, months, days)
		p = Period{p.End, c.firstInstant(date)}
	}
	return p
}

// maxOffset is more than any zone's distance from UTC, in seconds.
const maxOffset = 26 * 60 * 60

// firstInstant returns when the zone's clocks first reach a date, which is given as its
// midnight in UTC. time.Date makes no promise for a midnight that is skipped or repeated.
func (c Calendar) firstInstant(date time.Time) int64 {
	shown := func(unix int64) int64 {
		_, offset := time.Unix(unix, 0).In(c.location).Zone()
		return unix + int64(offset)
	}
	midnight, before := date.Unix(), date.Unix()-maxOffset
	first := before + midnight - shown(before)
	if shown(first) != midnight { // the clocks change on the way
		first = before + int64(sort.Search(2*maxOffset, func(i int) bool { return shown(before+int64(i)) >= midnight }))
	}
	return first * int64(time.Second)
}
