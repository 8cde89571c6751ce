package weir

import "time"

// BanFor refuses all calls for d once one has gone over the limit. Refusals during a
// ban do not lengthen it, and [Guard.Reset] lifts it.
func (b FlowBuilder) BanFor(d time.Duration) FlowBuilder { b.rule.BanFor = d; return b }

// BanFor refuses a key for d once it has gone over its limit. Refusals during a ban do
// not lengthen it, and [Guard.Reset] lifts it.
func (b HotspotBuilder) BanFor(d time.Duration) HotspotBuilder { b.rule.BanFor = d; return b }
