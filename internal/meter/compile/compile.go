// Package compile turns a [flow.Spec] into a [meter.Meter]. It stands apart from
// package meter, which package flow imports.
package compile

import (
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/calendar"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/meter"
)

// Meter compiles a valid spec. Times before now count as now.
func Meter(s flow.Spec, now int64) *meter.Meter {
	if s.Algorithm == flow.Calendar {
		return meter.NewCalendar(s.Limit, calendar.New(string(s.Period), s.WithDefaults().TimeZone).Track(calendar.SystemClock))
	}
	return meter.New(string(s.WithDefaults().Algorithm), s.Limit, s.Capacity(), s.Per, s.WarmUp, now)
}

// WithLimit returns the meter of a spec under another limit, as [flow.Spec.WithLimit] has it.
func WithLimit(m *meter.Meter, s *flow.Spec, limit int) meter.Meter {
	return m.WithLimit(limit, s.CapacityAt(limit))
}

// Shape is [field.Shape] for a spec.
func Shape(s flow.Spec) string { return field.Shape(s.Algorithm, s.Per, s.Period, s.TimeZone) }

// Terms returns what a valid spec leaves to a limiter that stands alone.
func Terms(s flow.Spec) meter.Terms {
	return meter.Terms{MaxWait: field.Or(s.MaxWait, flow.MaxWait), PerCall: s.PerCall, Slots: s.Algorithm == flow.Concurrency, Bans: s.BanFor > 0}
}
