package meter

import (
	"time"

	"github.com/weir-go/weir/internal/calendar"
)

// NewCalendar compiles a limit for each of a tracker's periods.
func NewCalendar(limit int, periods *calendar.Tracker) *Meter {
	m := New(calendarQuota, limit, limit, 0, 0, 0)
	m.periods = periods
	return m
}

// After returns a new meter that is to replace old. Under one calendar it goes on from
// old's period, which the system clock may have stepped back from.
func (m *Meter) After(old *Meter) *Meter {
	if m.periods.Same(old.periods) {
		m.periods = old.periods
	}
	return m
}

// Calendar is the [State] of a calendar quota: a fixed window whose periods differ in
// length. It takes 16 bytes. It charges no call ahead, so one that waits for the next
// period asks again then.
type Calendar struct {
	end  int64 // names the period
	used int64
}

// advance moves to the current period, and returns it and the time until it ends.
func (c *Calendar) advance(m *Meter, now int64) (calendar.Period, int64) {
	p, left := m.periods.Current(now)
	if p.End > c.end {
		*c = Calendar{end: p.End}
	}
	return p, left
}

// Delay implements [State].
func (c *Calendar) Delay(m *Meter, now, cost int64) int64 { return c.DelayBehind(m, now, 0, cost) }

// DelayBehind implements [State]. It looks no further than the next period.
func (c *Calendar) DelayBehind(m *Meter, now, ahead, cost int64) int64 {
	if !m.fits(cost) {
		return Never
	}
	_, left := c.advance(m, now)
	// Under a stretched meter, a cost above the limit fits an unused period.
	if before := c.used + ahead; before > 0 && before+cost > m.limit {
		return left
	}
	return 0
}

// Take implements [State].
func (c *Calendar) Take(m *Meter, now, cost, _ int64) Grant {
	if wait := c.Delay(m, now, cost); wait > 0 {
		return Grant{Wait: wait}
	}
	c.used += cost
	return Grant{mark: c.end, span: cost, by: m}
}

// Refund implements [State].
func (c *Calendar) Refund(m *Meter, now int64, g Grant) bool {
	c.advance(m, now)
	if g.mark == c.end && g.by.SameShape(m) {
		c.used = max(0, c.used-g.span)
	}
	return true
}

// Charge implements [State]. The debt ends with the period.
func (c *Calendar) Charge(m *Meter, now, cost int64) {
	c.advance(m, now)
	c.used += min(cost, ceiling-c.used)
}

// Usage implements [State]. It gives the period's end even when nothing is used.
func (c *Calendar) Usage(m *Meter, now int64) Usage {
	p, left := c.advance(m, now)
	u := m.usage(c.used, left)
	u.Per, u.Refill = p.Length(), time.Duration(left)
	return u
}

// Idle implements [State].
func (c *Calendar) Idle(m *Meter, now int64) bool {
	c.advance(m, now)
	return c.used == 0
}

// Convert implements [State]. A count does not depend on the limit.
func (c *Calendar) Convert(_, _ *Meter, _ int64, _ *Surplus) {}

// Reset implements [State].
func (c *Calendar) Reset() { c.used = 0 }

// MoveTo puts the state in dst.
func (c *Calendar) MoveTo(dst *Calendar) { *dst = *c }
