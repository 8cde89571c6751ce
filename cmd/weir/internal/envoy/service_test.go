package envoy

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
	"github.com/weir-go/weir/internal/report"
)

const limits = `
domain: d
descriptors:
  - {key: ten, rate_limit: {unit: minute, requests_per_unit: 10, name: ten}, metadata: {tier: {a: 1}}}
  - {key: hundred, rate_limit: {unit: hour, requests_per_unit: 100}, metadata: {tier: {a: 2, b: 2}}}
  - {key: none, rate_limit: {unit: minute}}
  - {key: shadow, shadow_mode: true, rate_limit: {unit: minute}}
  - {key: staff, rate_limit: {unlimited: true, replaces: [{name: ten}]}}
  - {key: quota, quota_mode: true, rate_limit: {unit: day, requests_per_unit: 1}}
  - {key: sliding, rate_limit: {unit: minute, requests_per_unit: 10, algorithm: sliding-window}}
  - {key: bucket, rate_limit: {unit: minute, requests_per_unit: 60, algorithm: token-bucket, burst: 2}}
  - {key: remote_address, detailed_metric: true, rate_limit: {unit: minute, requests_per_unit: 1}}
  - {key: a, descriptors: [{key: b, descriptors: [{key: c, rate_limit: {unit: minute, requests_per_unit: 1}}]}]}
`

// tested runs in a bubble, whose clock starts at midnight.
type tested struct {
	*Service
	t testing.TB
}

func start(t testing.TB, settings Settings) tested {
	t.Helper()
	settings.Path, settings.Logger, settings.NearLimitRatio = t.TempDir(), slog.New(slog.DiscardHandler), 0.8
	require.NoError(t, os.WriteFile(filepath.Join(settings.Path, "d.yaml"), []byte(limits), 0o600))
	s, err := New(settings)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return tested{s, t}
}

func inBubble(t *testing.T, settings Settings, test func(*testing.T, tested)) {
	synctest.Test(t, func(t *testing.T) { test(t, start(t, settings)) })
}

// ask takes descriptors such as "a=1,b=2".
func (s tested) ask(cost uint64, descriptors ...string) *rls.Response {
	s.t.Helper()
	request := &rls.Request{Domain: "d"}
	for _, text := range descriptors {
		d := rls.Descriptor{HitsAddend: &cost}
		for pair := range strings.SplitSeq(text, ",") {
			key, value, _ := strings.Cut(pair, "=")
			d.Entries = append(d.Entries, rls.Entry{Key: key, Value: value})
		}
		request.Descriptors = append(request.Descriptors, d)
	}
	response, err := s.Decide(s.t.Context(), request)
	require.NoError(s.t, err)
	return response
}

func (s tested) admits(cost uint64, descriptors ...string) bool {
	return s.ask(cost, descriptors...).Code == rls.OK
}

func (s tested) remaining(descriptor string) int {
	return int(s.ask(0, descriptor).Statuses[0].Remaining)
}

func (s tested) admitted(tries int, descriptor string) (n int) {
	for range tries {
		if s.admits(1, descriptor) {
			n++
		}
	}
	return n
}

func TestARefusedRequestIsChargedUntilTheWindowEnds(t *testing.T) {
	inBubble(t, Settings{}, func(t *testing.T, s tested) {
		assert.Equal(t, []bool{true, false, false, false}, []bool{s.admits(8, "ten"), s.admits(5, "ten"), s.admits(1, "ten"), s.admits(0, "ten")})
		assert.Equal(t, []bool{true, true}, []bool{s.admits(10, "ten=other"), s.admits(0, "ten=other")})
		assert.Equal(t, []bool{true, false, false}, []bool{s.admits(0, "none"), s.admits(1, "none"), s.admits(0, "none")})
		assert.False(t, s.admits(math.MaxUint64, "ten=huge"))
		time.Sleep(time.Minute)
		assert.True(t, s.admits(10, "ten"))
	})
}

func TestStatuses(t *testing.T) {
	inBubble(t, Settings{Headers: &[3]string{"L", "R", "T"}}, func(t *testing.T, s tested) {
		time.Sleep(10 * time.Second)
		hundred, none := &rls.Limit{RequestsPerUnit: 100, Unit: rls.Hour}, &rls.Limit{Unit: rls.Minute}
		assert.Equal(t, &rls.Response{
			Code: rls.OverLimit, Headers: []rls.Entry{{Key: "L", Value: "0"}, {Key: "R", Value: "0"}, {Key: "T", Value: "50"}},
			Statuses: []rls.Status{
				{Code: rls.OK, Limit: hundred, Remaining: 97, ResetSeconds: 3590},
				{Code: rls.OverLimit, Limit: none, ResetSeconds: 50},
				{Code: rls.OK, Limit: hundred, Remaining: 94, ResetSeconds: 3590},
				{Code: rls.OK, Limit: none, ResetSeconds: 50},
				{Code: rls.OK},
				{Code: rls.OK},
				{Code: rls.OK, Remaining: math.MaxUint32},
			},
		}, s.ask(3, "hundred", "none", "hundred", "shadow", "unknown", "ten", "staff"))
		assert.Equal(t, 10, s.remaining("ten"), "a replaced limit is not charged")
	})
}

func TestModes(t *testing.T) {
	inBubble(t, Settings{}, func(t *testing.T, s tested) {
		assert.True(t, s.admits(1, "quota=a"))
		assert.True(t, s.admits(1, "quota=a", "quota=b"))
		assert.False(t, s.admits(1, "quota=a", "quota=b", "ten"))
	})
	inBubble(t, Settings{Shadow: true}, func(t *testing.T, s tested) {
		response := s.ask(1, "none")
		assert.Equal(t, []rls.Code{rls.OK, rls.OverLimit}, []rls.Code{response.Code, response.Statuses[0].Code})
	})
	inBubble(t, Settings{SpareOthers: true}, func(t *testing.T, s tested) {
		assert.Equal(t, []bool{true, false}, []bool{s.admits(6, "ten", "hundred"), s.admits(6, "ten", "hundred")})
		assert.Equal(t, []int{0, 94}, []int{s.remaining("ten"), s.remaining("hundred")})
	})
	inBubble(t, Settings{DynamicMetadata: true}, func(t *testing.T, s tested) {
		s.ask(1, "ten", "hundred")
		text, err := s.ask(1, "ten=x", "hundred").Metadata.MarshalJSON()
		require.NoError(t, err)
		assert.JSONEq(t, `{"domain": "d", "metadata": {"tier": {"a": 1, "b": 2}},
			"descriptors": [{"entries": ["ten=x"], "hitsAddend": 1}, {"entries": ["hundred="], "hitsAddend": 1}]}`, string(text))
		assert.Len(t, s.ask(1, "ten").Metadata.Fields["metadata"].GetStructValue().Fields["tier"].GetStructValue().Fields, 1)
	})
}

func TestAnOverrideSharesTheCounterOfItsUnit(t *testing.T) {
	inBubble(t, Settings{}, func(t *testing.T, s tested) {
		overridden := func(o rls.Override) (*rls.Response, error) {
			return s.Decide(t.Context(), &rls.Request{Domain: "d", Descriptors: []rls.Descriptor{{Entries: []rls.Entry{{Key: "ten"}}, Override: &o}}})
		}
		s.ask(4, "ten")
		response, err := overridden(rls.Override{RequestsPerUnit: 50, Unit: rls.Minute})
		require.NoError(t, err)
		assert.EqualValues(t, 45, response.Statuses[0].Remaining)
		response, err = overridden(rls.Override{RequestsPerUnit: 50, Unit: rls.Minute, UnitMultiplier: 5})
		require.NoError(t, err)
		assert.Equal(t, []int64{49, 300}, []int64{int64(response.Statuses[0].Remaining), response.Statuses[0].ResetSeconds})
		_, err = overridden(rls.Override{RequestsPerUnit: 50})
		require.ErrorContains(t, err, "unit")
		_, err = overridden(rls.Override{Unit: rls.Year, UnitMultiplier: math.MaxUint32})
		require.ErrorContains(t, err, "over a year")
	})
}

func TestOtherAlgorithmsRecoverFromACallerThatKeepsTrying(t *testing.T) {
	inBubble(t, Settings{}, func(t *testing.T, s tested) {
		time.Sleep(59 * time.Second)
		assert.Equal(t, []int{10, 2}, []int{s.admitted(50, "sliding"), s.admitted(50, "bucket")})
		assert.EqualValues(t, 1, s.ask(1, "bucket").Statuses[0].ResetSeconds)
		time.Sleep(time.Second)
		assert.Equal(t, []int{0, 1}, []int{s.admitted(50, "sliding"), s.admitted(50, "bucket")})
		time.Sleep(55 * time.Second)
		assert.Equal(t, 10, s.admitted(50, "sliding"))

		// A budget that is charged after the work still runs out.
		assert.Equal(t, []bool{true, true, false, false},
			[]bool{s.admits(7, "sliding=b"), s.admits(0, "sliding=b"), s.admits(7, "sliding=b"), s.admits(0, "sliding=b")})
	})
}

type failingStore struct {
	cluster.Store
	down  atomic.Bool
	delay time.Duration
}

func (f *failingStore) Do(ctx context.Context, ops []driver.Op) ([]driver.Result, error) {
	if f.down.Load() {
		return nil, errors.New("down")
	}
	time.Sleep(f.delay)
	return f.Store.Do(ctx, ops)
}

func TestALimitHoldsThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &failingStore{Store: memstore.New()}
		a, b := start(t, Settings{Store: store, HealthNeedsStore: true}), start(t, Settings{Store: store})
		time.Sleep(3 * time.Second)
		assert.Equal(t, 20, a.admitted(10, "hundred")+b.admitted(10, "hundred"))
		assert.Equal(t, 80, a.remaining("hundred"))

		store.down.Store(true)
		assert.Equal(t, 80, a.admitted(100, "hundred")+b.admitted(100, "hundred"))
		assert.Equal(t, 10, a.admitted(100, "sliding")+b.admitted(100, "sliding"))
		assert.Equal(t, []bool{false, true}, []bool{a.Healthy(), b.Healthy()})

		store.down.Store(false)
		time.Sleep(3 * time.Second)
		assert.True(t, a.Healthy())
		assert.Zero(t, a.admitted(10, "hundred")+b.admitted(10, "hundred"), "the store has been told")
	})
}

func TestALateStoreCostsNeitherTheDeadlineNorASecondCharge(t *testing.T) {
	settings := Settings{Store: &failingStore{Store: memstore.New(), delay: 50 * time.Millisecond}}
	inBubble(t, settings, func(t *testing.T, s tested) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		response, err := s.Decide(ctx, &rls.Request{Domain: "d", Descriptors: []rls.Descriptor{{Entries: []rls.Entry{{Key: "ten"}}}}})
		require.NoError(t, errors.Join(err, ctx.Err()))
		assert.EqualValues(t, 9, response.Statuses[0].Remaining)
		time.Sleep(3 * time.Second)
		assert.Equal(t, 9, s.remaining("ten"))
	})
}

func TestAReloadKeepsCountsAndABadOneKeepsTheConfig(t *testing.T) {
	inBubble(t, Settings{}, func(t *testing.T, s tested) {
		go s.watch(t.Context(), func() {})
		write := func(text string) {
			require.NoError(t, os.WriteFile(filepath.Join(s.settings.Path, "d.yaml"), []byte(text), 0o600))
			time.Sleep(time.Second)
		}
		s.ask(30, "hundred")
		write(strings.Replace(limits, "100", "200", 1))
		assert.Equal(t, 170, s.remaining("hundred"))
		write("domain: [")
		assert.Equal(t, 170, s.remaining("hundred"))
		assert.Contains(t, s.Snapshot().Sources[0].Error, "d.yaml")
		assert.Equal(t, []uint64{2, 1}, []uint64{s.stats.loads.Load(), s.stats.loadErrors.Load()})
		assert.EqualValues(t, 3, s.Snapshot().Resource("d.hundred").Passed)
	})
}

func TestMetricsHaveTheOriginalsNames(t *testing.T) {
	inBubble(t, Settings{}, func(t *testing.T, s tested) {
		s.ask(7, "ten")
		s.ask(5, "ten")
		s.ask(2, "shadow", "remote_address=10.0.0.1", "a,b,c")
		s.stats.valueMetrics.Store(maxValueMetrics)
		s.ask(1, "remote_address=10.0.0.2", "remote_address=10.0.0.3")
		page := httptest.NewRecorder()
		newMetrics(s.Service).handler().ServeHTTP(page, httptest.NewRequest("GET", "/", nil))
		lines := strings.Split(page.Body.String(), "\n")
		for _, want := range []string{
			`total_hits{domain="d",key1="ten"} 12`, `within_limit{domain="d",key1="ten"} 7`,
			`near_limit{domain="d",key1="ten"} 2`, `over_limit{domain="d",key1="ten"} 2`, `shadow_mode{domain="d",key1="shadow"} 2`,
			`total_hits{domain="d",key1="remote_address_10_0_0_1"} 2`, `total_hits{domain="d",key1="remote_address"} 2`,
			`total_hits{domain="d",key1="a",key2="b"} 2`,
		} {
			assert.True(t, slices.Contains(lines, "ratelimit_service_rate_limit_"+want), want)
		}
	})
}

func TestTheFleetsDashboardSeesTrafficButNoSecrets(t *testing.T) {
	inBubble(t, Settings{}, func(t *testing.T, s tested) {
		time.Sleep(2 * time.Second)
		s.admitted(12, "ten=secret")
		s.ask(1, "remote_address=10.0.0.1", "unknown")
		time.Sleep(2 * time.Second)
		instances, err := s.store.Instances(t.Context())
		require.NoError(t, err)
		r, err := report.Parse(instances[0].Report)
		require.NoError(t, err)
		ten := r.Resource("d.ten")
		assert.Equal(t, []uint64{10, 2, 1}, []uint64{ten.Passed, ten.Refused.Total(), r.Resource(noLimitRow).Passed})
		assert.Equal(t, "10.0.0.1", r.Rule("d.remote_address").Hotspot.Hottest[0].Value)
		assert.Contains(t, r.Rule("d.ten").Hotspot.Hottest[0].Value, "•••")
		assert.Contains(t, r.Refusals[0].Key, "•••")
	})
}
