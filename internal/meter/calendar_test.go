package meter_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/calendar"
	"github.com/weir-go/weir/internal/meter"
)

// The model has a count for each UTC day, and is on the latest day that the system
// clock has shown. That clock steps both ways, and the limit changes.
func TestCalendarAgreesWithAModel(t *testing.T) {
	const day = int64(24 * time.Hour)
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		now, step, limit := midnight, int64(0), 10
		compile := func() *meter.Meter {
			return meter.NewCalendar(limit, calendar.New("day", "").Track(func(now int64) int64 { return now + step }))
		}
		l, used, today := compile().NewLimiter(), map[int64]int64{}, int64(0)
		var refund func()
		for range 400 {
			now += int64(time.Second) + random.Int64N(day/10)
			if random.IntN(15) == 0 {
				step += random.Int64N(3*day) - 3*day/2
			}
			today = max(today, (now+step)/day)
			left := (today+1)*day - now - step
			switch cost := 1 + random.Int64N(3); random.IntN(10) {
			case 0:
				limit = 3 + random.IntN(20)
				l.SetMeter(compile().After(l.Meter()), now)
			case 1:
				if refund != nil {
					refund()
					refund = nil
				}
			default:
				g, charged := l.Take(now, cost, 0), today
				require.Equal(t, used[today]+cost <= int64(limit), g.OK(), "seed %d", seed)
				if !g.OK() {
					require.Equal(t, left, g.Wait, "seed %d", seed)
					break
				}
				used[today] += cost
				refund = func() {
					used[charged] -= cost
					l.Refund(now, meter.Claim{Grant: g})
				}
			}
			usage := l.Usage(now)
			require.EqualValues(t, used[today], usage.Used, "seed %d", seed)
			require.EqualValues(t, left, usage.Reset, "seed %d", seed)
		}
	}
}
