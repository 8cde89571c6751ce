package meter

// Slots is the [State] of a concurrency limit. A grant's refund releases its slot.
type Slots struct{ held int64 }

// Delay implements [State].
func (s *Slots) Delay(m *Meter, now, cost int64) int64 { return s.DelayBehind(m, now, 0, cost) }

// DelayBehind implements [State]. Each call that is ahead costs 1.
func (s *Slots) DelayBehind(m *Meter, _, ahead, cost int64) int64 {
	switch {
	case !m.fits(cost):
		return Never
	case s.held+ahead >= m.limit:
		return 1
	}
	return 0
}

// Take implements [State].
func (s *Slots) Take(m *Meter, now, cost, _ int64) Grant {
	if wait := s.Delay(m, now, cost); wait > 0 {
		return Grant{Wait: wait}
	}
	s.held++
	return Grant{by: m}
}

// Release gives back a slot, if one is held.
func (s *Slots) Release() { s.held = max(0, s.held-1) }

// Refund implements [State].
func (s *Slots) Refund(*Meter, int64, Grant) bool {
	s.Release()
	return true
}

// Charge implements [State]. A slot has no cost to correct.
func (s *Slots) Charge(*Meter, int64, int64) {}

// Usage implements [State].
func (s *Slots) Usage(m *Meter, _ int64) Usage { return m.usage(s.held, 0) }

// Idle implements [State].
func (s *Slots) Idle(*Meter, int64) bool { return s.held == 0 }

// Convert implements [State].
func (s *Slots) Convert(_, _ *Meter, _ int64, _ *Surplus) {}

// Reset implements [State].
func (s *Slots) Reset() {}

// MoveTo puts the state in dst.
func (s *Slots) MoveTo(dst *Slots) { *dst = *s }
