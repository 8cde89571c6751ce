package meter_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/flow"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/meter/compile"
)

const (
	second = int64(time.Second)
	day    = 24 * time.Hour
	long   = int64(flow.MaxWait)
)

var (
	midnight = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()
	rates    = []flow.Algorithm{flow.TokenBucket, flow.LeakyBucket, flow.FixedWindow, flow.SlidingWindow, flow.SlidingLog}
)

// spec gives a leaky bucket a burst, so that every algorithm starts with its limit.
func spec(a flow.Algorithm, limit int, per time.Duration) flow.Spec {
	s := flow.Spec{Algorithm: a, Limit: limit, Per: per}
	if a == flow.LeakyBucket {
		s.Burst = new(max(1, limit))
	}
	return s
}

func drain(l *meter.Limiter, now int64) (n int) {
	for l.Take(now, 1, 0).OK() {
		n++
	}
	return n
}

func eachRate(t *testing.T, test func(*testing.T, flow.Algorithm)) {
	for _, a := range rates {
		t.Run(string(a), func(t *testing.T) { test(t, a) })
	}
}

func TestRateHoldsFromOneAMonthToABillionASecond(t *testing.T) {
	for _, c := range []struct {
		limit, cost int64
		per         time.Duration
	}{
		{1, 1, 30 * day}, {3, 1, time.Second}, {1500, 1, time.Second}, {5000, 1, time.Second}, {50_000, 1, time.Second},
		{700_000_001, 1, time.Second}, {999_999_937, 1460, time.Second}, {1e9, 1, time.Second}, {1e15, 1e9, 30 * day},
	} {
		for _, a := range []flow.Algorithm{flow.TokenBucket, flow.LeakyBucket} {
			t.Run(fmt.Sprint(a, c), func(t *testing.T) {
				l := compile.Meter(flow.Spec{Algorithm: a, Limit: int(c.limit), Per: c.per, Burst: new(int(4 * c.cost))}, midnight).NewLimiter()
				l.Charge(midnight, 4*c.cost)
				now, calls := midnight, int64(100_000)
				if c.limit == 1 {
					calls = 100
				}
				for range calls {
					g := l.Take(now, c.cost, long)
					require.True(t, g.OK())
					now += g.Wait
				}
				assert.InEpsilon(t, float64(c.limit)/float64(c.per), float64(calls*c.cost)/float64(now-midnight), 0.001)
			})
		}
	}
}

func TestOnePeriodRestoresExactlyTheLimit(t *testing.T) {
	eachRate(t, func(t *testing.T, a flow.Algorithm) {
		for _, limit := range []int{1, 3, 7, 97} {
			l := compile.Meter(spec(a, limit, time.Second), midnight).NewLimiter()
			for period := range int64(20) {
				require.Equal(t, limit, drain(l, midnight+period*second))
			}
		}
	})
}

func TestTimesOutOfOrderMintNothing(t *testing.T) {
	eachRate(t, func(t *testing.T, a flow.Algorithm) {
		l, admitted := compile.Meter(spec(a, 10, time.Second), midnight).NewLimiter(), 0
		for range 50 {
			admitted += drain(l, midnight+5*second) + drain(l, midnight+4*second)
		}
		assert.Equal(t, 10, admitted)
	})
}

func TestSlidingLogNeverHasOneTooMany(t *testing.T) {
	l := compile.Meter(spec(flow.SlidingLog, 17, 30*time.Second), midnight).NewLimiter()
	var times []int64
	for now := midnight; now < midnight+300*second; now += 7 * int64(time.Millisecond) {
		if l.Take(now, 1, 0).OK() {
			times = append(times, now)
		}
	}
	require.Len(t, times, 170)
	for i := 17; i < len(times); i++ {
		assert.GreaterOrEqual(t, times[i]-times[i-17], 30*second)
	}
}

func TestLongLogSlides(t *testing.T) {
	const limit = 5000
	l := compile.Meter(spec(flow.SlidingLog, limit, limit*time.Microsecond), midnight).NewLimiter()
	for i := range int64(10 * limit) {
		now := midnight + i*1000
		require.True(t, l.Take(now, 1, 0).OK())
		if i >= limit {
			require.Equal(t, int64(700*1000), l.Delay(now, 700))
		}
	}
}

// Past its bound a log errs on the side of refusing.
func TestLogPastItsBoundStillHolds(t *testing.T) {
	const limit = 1<<20 + 1000
	l := compile.Meter(spec(flow.SlidingLog, limit, time.Second), midnight).NewLimiter()
	for i := range int64(limit) {
		l.Take(midnight+i, 1, 0)
	}
	assert.False(t, l.Take(midnight+limit, 1, 0).OK())
	assert.Equal(t, 1000, l.Usage(midnight+second+limit-500).Used, "499 would be exact")
	assert.True(t, l.Idle(midnight+second+limit))
}

func TestFixedWindowResetsAtMidnightUTC(t *testing.T) {
	evening := midnight - int64(time.Hour)
	l := compile.Meter(spec(flow.FixedWindow, 2, day), evening).NewLimiter()
	g := l.Take(evening, 2, 0)
	assert.Equal(t, int64(time.Hour), l.Take(evening, 1, 0).Wait)
	assert.True(t, l.Take(midnight, 2, 0).OK())
	l.Refund(midnight, meter.Claim{Grant: g})
	assert.Zero(t, drain(l, midnight), "a refund went into a new window")
}

func TestWarmUp(t *testing.T) {
	for _, a := range []flow.Algorithm{flow.TokenBucket, flow.LeakyBucket} {
		for _, limit := range []int{2, 300} {
			t.Run(fmt.Sprint(a, limit), func(t *testing.T) {
				l := compile.Meter(flow.Spec{Algorithm: a, Limit: limit, Per: time.Second, WarmUp: 10 * time.Second, Burst: new(1)}, midnight).NewLimiter()
				now := midnight
				admitted := func(from, to int64) (n float64) {
					for now = max(now, midnight+from*second); now+l.Delay(now, 1) < midnight+to*second; n++ {
						now += l.Take(now, 1, long).Wait
					}
					return n
				}
				within := func(want, got float64) { assert.InDelta(t, want*float64(limit), got, 2+0.03*want*float64(limit)) }
				require.Zero(t, l.Delay(midnight, 1))
				within(0.367, admitted(0, 1))
				within(6.3, admitted(1, 10))
				within(10, admitted(10, 20))
				assert.False(t, l.Idle(midnight+25*second))
				assert.True(t, l.Idle(midnight+40*second))
				within(0.367, admitted(40, 41))
			})
		}
	}
}

func TestTrickleDoesNotWarm(t *testing.T) {
	l := compile.Meter(flow.Spec{Limit: 900, Per: time.Second, WarmUp: 10 * time.Second}, midnight).NewLimiter()
	for i := range int64(60) {
		l.Take(midnight+i*second, 1, 0)
	}
	assert.InDelta(t, 300, drain(l, midnight+60*second), 1)
}

func TestCostsThatNeverFit(t *testing.T) {
	eachRate(t, func(t *testing.T, a flow.Algorithm) {
		l := compile.Meter(spec(a, 10, time.Second), midnight).NewLimiter()
		for _, cost := range []int64{-1, -1 << 63, 11, 1<<63 - 1} {
			assert.Equal(t, int64(meter.Never), l.Take(midnight, cost, long).Wait)
		}
		assert.Equal(t, 10, drain(l, midnight))
		for range 100 {
			l.Charge(midnight, 1<<63-1)
		}
		assert.Zero(t, drain(l, midnight), "a huge debt wrapped around")
		assert.False(t, compile.Meter(spec(a, 0, time.Second), midnight).NewLimiter().Take(midnight, 0, long).OK())
	})
}

func TestUpdateKeepsWhatWasUsed(t *testing.T) {
	eachRate(t, func(t *testing.T, a flow.Algorithm) {
		l := compile.Meter(spec(a, 10, day), midnight).NewLimiter()
		l.Take(midnight, 8, 0)
		for _, limit := range []int{5, 1, 0, 7} {
			l.SetMeter(compile.Meter(spec(a, limit, day), midnight), midnight)
			assert.Zero(t, drain(l, midnight))
		}
		l.SetMeter(compile.Meter(spec(a, 10, day), midnight), midnight)
		assert.Equal(t, 2, drain(l, midnight))
		l.SetMeter(compile.Meter(spec(a, 1000, day), midnight), midnight)
		assert.Equal(t, 990, drain(l, midnight))
		l.SetMeter(compile.Meter(spec(flow.SlidingLog, 1005, time.Hour), midnight), midnight)
		assert.Equal(t, 5, drain(l, midnight))
	})
}

func TestLoweredBucketRunsAtItsNewRateAtOnce(t *testing.T) {
	l := compile.Meter(spec(flow.TokenBucket, 10_000, time.Second), midnight).NewLimiter()
	drain(l, midnight)
	l.SetMeter(compile.Meter(spec(flow.TokenBucket, 10, time.Second), midnight), midnight)
	assert.Equal(t, second/10, l.Delay(midnight, 1))
}

func TestUpdateUnderLoadLosesNoCharge(t *testing.T) {
	eachRate(t, func(t *testing.T, a flow.Algorithm) {
		l := compile.Meter(spec(a, 5000, day), midnight).NewLimiter()
		var admitted atomic.Int64
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() { admitted.Add(int64(drain(l, midnight))) })
		}
		for i := range 200 {
			l.SetMeter(compile.Meter(spec(a, 4000+i%2*1000, day), midnight), midnight)
		}
		wg.Wait()
		assert.EqualValues(t, 5000, admitted.Load()+int64(drain(l, midnight)))
	})
}

func TestSecondLateRefundReturnsNothingThatHadRefilled(t *testing.T) {
	l := compile.Meter(spec(flow.TokenBucket, 8, 8*time.Second), midnight).NewLimiter()
	first, late := l.Take(midnight, 4, 0), l.Take(midnight, 4, 0)
	since := meter.Moment{Time: midnight}
	l.Refund(midnight, meter.Claim{Grant: first, Since: since})
	now := midnight + 5*second
	require.Equal(t, 8, drain(l, now))
	l.Refund(now, meter.Claim{Grant: late, Since: since})
	assert.Zero(t, drain(l, now))
}

// However refunds overlap, together they lose no more than the bucket minted.
func TestOverlappingRefundsArePaid(t *testing.T) {
	l, rng := compile.Meter(spec(flow.TokenBucket, 1000, 1000*day), midnight).NewLimiter(), rand.New(rand.NewPCG(1, 2))
	var claims []meter.Claim
	for now := midnight; now < midnight+5000*second; now += second {
		if g := l.Take(now, 10, 0); assert.True(t, g.OK()) {
			claims = append(claims, meter.Claim{Grant: g.Unused(10, 10), Since: meter.Moment{Time: now}})
		}
		if i := rng.IntN(len(claims)); len(claims) > 50 {
			l.Refund(now, claims[i])
			claims = slices.Delete(claims, i, i+1)
		}
	}
	assert.Equal(t, 500, l.Usage(midnight+5000*second).Used)
}

func TestFlappingLimitNeitherForgivesNorInventsUse(t *testing.T) {
	high, low := spec(flow.TokenBucket, 100, 100*time.Second), spec(flow.TokenBucket, 10, 100*time.Second)
	l := compile.Meter(high, midnight).NewLimiter()
	l.Charge(midnight, 150)
	for i := range int64(1000) {
		l.SetMeter(compile.Meter(low, midnight+i*second/100), midnight+i*second/100)
		l.SetMeter(compile.Meter(high, midnight+i*second/100), midnight+i*second/100)
	}
	assert.Equal(t, 140, l.Usage(midnight+10*second+1e6).Used)
}

func TestLargeUseSurvivesATinyLimit(t *testing.T) {
	for _, tiny := range []int{0, 1, 100} {
		l := compile.Meter(spec(flow.TokenBucket, 100_000, 30*day), midnight).NewLimiter()
		l.Take(midnight, 99_999, 0)
		l.SetMeter(compile.Meter(spec(flow.TokenBucket, tiny, 30*day), midnight), midnight)
		l.SetMeter(compile.Meter(spec(flow.TokenBucket, 100_000, 30*day), midnight), midnight)
		assert.Equal(t, 1, drain(l, midnight))
	}
}

func TestBatchesWarm(t *testing.T) {
	l, batch := compile.Meter(flow.Spec{Limit: 600, Per: time.Minute, WarmUp: time.Minute}, midnight).NewLimiter(), 0
	for i := range int64(20) {
		batch = drain(l, midnight+10*i*second)
	}
	assert.Equal(t, 100, batch)
}

func TestRemainingIsWhatAWarmingBucketAdmits(t *testing.T) {
	for _, a := range []flow.Algorithm{flow.TokenBucket, flow.LeakyBucket} {
		for _, burst := range []int{1, 2, 10, 900} {
			l := compile.Meter(flow.Spec{Algorithm: a, Limit: 900, Per: time.Second, Burst: &burst, WarmUp: 10 * time.Second}, midnight).NewLimiter()
			for now := midnight; now < midnight+12*second; now += second / 7 {
				require.Equal(t, l.Usage(now).Remaining, drain(l, now), "%s of %d after %s", a, burst, time.Duration(now-midnight))
				require.Zero(t, l.Usage(now).Remaining)
			}
		}
	}
}
