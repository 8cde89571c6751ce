package ledger

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/calendar"
)

const (
	// maxEpoch keeps an epoch exact as a double.
	maxEpoch = 1 << 52
	// Each Reset adds one to a key's epoch. The bits above these name its life.
	resetBits = 24
)

// NewEpoch returns the epoch of a new key.
func NewEpoch() int64 { return rand.Int64N(maxEpoch) >> resetBits << resetBits }

// Life returns the part of an epoch that a Reset leaves alone. It is never 0.
func Life(epoch int64) int64 { return epoch>>resetBits + 1 }

// clockDrift allows a store's clock to run ahead by one part in so many.
const clockDrift = 1000

// bucketRounding is how far a bucket's Total may fall between two reads: it is the time at
// which the bucket is full, worked out in doubles and rounded up.
const bucketRounding = 1

// Reply is what a store said of a rate's key.
type Reply struct {
	*driver.Result
	// Whole is the fleet's limit, and Charged what the op added to its use.
	Whole   *driver.Limit
	Charged int64
	// SentAt is when the op left.
	SentAt int64
}

// Loss is use that a store has forgotten. The zero value is none.
type Loss struct {
	// Used is what should still count, and TTL for how long.
	Used int64
	TTL  time.Duration
	// SeenAt is when the store last knew it.
	SeenAt int64
}

// sighting is the last reply that a share trusted, and what it has admitted since.
type sighting struct {
	driver.History
	limit, used int64
	// The use expires by ends, and no sooner than margin before that.
	seenAt, ends, margin int64
}

func sight(now int64, r *Reply) sighting {
	return sighting{
		History: r.History, limit: int64(r.Whole.Limit), used: int64(r.Usage.Used),
		seenAt: now, ends: now + int64(r.Usage.Reset), margin: now - r.SentAt + int64(r.Usage.Reset)/clockDrift,
	}
}

// precededBy reports whether a reply is of another key, or of an older copy.
func (s *sighting) precededBy(r *Reply) bool {
	h := r.History
	switch {
	case h.Life != s.Life || h.Credits < s.Credits:
		return true
	case h.Credits > s.Credits || h.Total == 0:
		return false
	case r.Charged > 0:
		return h.Total <= s.Total
	case r.Whole.IsBucket():
		return h.Total < s.Total-bucketRounding
	}
	return h.Total < s.Total
}

// missing returns the use that a reply should show and does not.
func (s *sighting) missing(now int64, r *Reply) Loss {
	if now >= s.ends-s.margin || s.limit != int64(r.Whole.Limit) || !s.precededBy(r) {
		return Loss{}
	}
	if r.Whole.Algorithm == flow.Calendar && r.Usage.Reset-time.Duration(s.ends-now) >= calendar.Slack {
		return Loss{} // the store's clock has stepped into the next period
	}
	used := s.used
	if r.Whole.IsBucket() {
		used = int64(math.Round(min(float64(s.ends-now)*Rate(*r.Whole), flow.MaxLimit)))
	}
	if int64(r.Usage.Used)-r.Charged >= used { // another instance has restored it
		return Loss{}
	}
	return Loss{Used: used, TTL: time.Duration(s.ends - now), SeenAt: s.seenAt}
}

// add counts a cost that the store has not seen, or with a negative one a refund.
func (s *sighting) add(now int64, whole *driver.Limit, cost int64) {
	if s == nil || now >= s.ends {
		return
	}
	s.used = max(0, min(s.used+cost, int64(whole.Capacity)))
	if whole.IsBucket() && whole.Limit > 0 {
		// Up to full: what a store forgot never comes back as a debt.
		left := float64(s.ends - now)
		full := max(left, float64(whole.Capacity)/Rate(*whole))
		s.ends = now + int64(max(0, min(left+float64(cost)/Rate(*whole), full, float64(maxDebt))))
	}
}

// check compares a reply with the last one, and remembers it unless it shows a loss.
// Sightings from before trustFrom do not count.
func (a *account) check(now int64, r *Reply, trustFrom int64) Loss {
	if r.History.Life == 0 {
		return Loss{}
	}
	if a.seen == nil {
		a.seen = new(sighting)
	} else if loss := a.seen.missing(now, r); loss.Used > 0 && a.seen.seenAt >= trustFrom {
		if r.SentAt <= a.seen.seenAt { // it ran first, and its reply was overtaken
			return Loss{}
		}
		return loss
	}
	*a.seen = sight(now, r)
	return Loss{}
}

// NoteAdmitted counts a cost towards what a key would be restored to, when the store
// has lost it.
func (l *Ledger) NoteAdmitted(now int64, key string, whole driver.Limit, cost int64) {
	s := l.lock(key)
	defer s.mu.Unlock()
	if a := s.accounts[key]; a != nil {
		a.seen.add(now, &whole, cost)
	}
}
