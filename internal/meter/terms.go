package meter

import "time"

// Terms is the part of a spec that a meter leaves to its caller. It is plain data.
type Terms struct {
	MaxWait time.Duration
	PerCall bool
	// Slots is whether the limit is one of concurrency.
	Slots bool
	// Bans is whether going over it is a ban.
	Bans bool
}

// Charge returns what a call of some cost is charged.
func (t *Terms) Charge(cost int) int64 {
	if (t.PerCall || t.Slots) && cost >= 0 {
		return 1
	}
	return int64(cost)
}
