// Package compile turns a [flow.Spec] into a [meter.Meter]. It stands apart from
// package meter, which package flow imports.
package compile

import (
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/meter"
)

// Meter compiles a valid spec. Times before now count as now.
func Meter(s flow.Spec, now int64) *meter.Meter {
	return meter.New(string(s.WithDefaults().Algorithm), s.Limit, s.Capacity(), s.Per, s.WarmUp, now)
}

// Terms returns what a valid spec leaves to a limiter that stands alone.
func Terms(s flow.Spec) meter.Terms {
	return meter.Terms{MaxWait: field.Or(s.MaxWait, flow.MaxWait), PerCall: s.PerCall, Slots: s.Algorithm == flow.Concurrency}
}
