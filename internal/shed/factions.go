package shed

import "math"

const (
	// factionRounds is the span over which the evidence for two factions is averaged.
	factionRounds = 24
	// factionProof is the mean square of the standard score of their difference that
	// shows two. It is 1 for any two parts of a group that waits for one dependency.
	factionProof = 5
	// mostFactionScore bounds what one round adds, so that no few can prove it.
	mostFactionScore = 4 * factionProof
)

// allegiance is a member's part in a search for factions. The zero value has seen no round.
type allegiance struct {
	// offset is the mean of its residuals, which is the error of its baseline.
	offset moments
	// lean is its loading on the first principal component, and residual that of the latest round.
	lean, residual float64
}

func (a *allegiance) side() float64 { return math.Copysign(1, a.lean) }

// factions looks for two dependencies under one limit, as when both filled at once.
// Slots then drift between them, so the delays of one's members rise as the other's
// fall. A power iteration, one step in each round, finds the division of the members
// that shows this best, and the next round tests it. The zero value is ready.
type factions struct {
	score moments
}

// step takes in a round, and reports whether the members are two factions, by their sides.
func (f *factions) step(members []*resource, delay, allowance float64) bool {
	var sides [2]moments
	for i, r := range members {
		if r.lean == 0 {
			r.lean = math.Copysign(math.SmallestNonzeroFloat64, float64(i%2)-0.5)
		}
		if r.inRound.count == 0 {
			continue
		}
		residual := r.inRound.mean() - r.baseline - delay
		r.offset.addRecent(residual, factionRounds)
		r.residual = residual - r.offset.mean()
		sides[int(1+r.side())/2].merge(r.inRound.shifted(r.residual - r.inRound.mean()))
	}
	low, high := &sides[0], &sides[1]
	for _, r := range members {
		if r.inRound.count > 0 {
			own := r.inRound.count * r.residual
			others := high.sum - low.sum - r.side()*own
			r.lean += (own*others - r.lean) / factionRounds
		}
	}
	if min(low.count, high.count) < 2 {
		return false
	}
	pooled := (low.variance()*low.count + high.variance()*high.count) / (low.count + high.count)
	difference, negligible := high.mean()-low.mean(), lateShare*delayNoise*allowance
	score := difference * difference / (pooled/low.count + pooled/high.count + negligible*negligible)
	f.score.addRecent(min(score, mostFactionScore), factionRounds)
	return f.score.count >= factionRounds-1 && f.score.mean() > factionProof
}
