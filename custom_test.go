package weir_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

func refuseUser(name string, v weir.Verdict) weir.CheckFunc {
	return func(_ context.Context, call weir.Call) weir.Verdict {
		if call.Param("user") == name {
			return v
		}
		return weir.Verdict{}
	}
}

func TestCheckRefusalsShowInStatisticsAndEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unpaid := weir.Check("*", "unpaid", refuseUser("bob", weir.Verdict{Refuse: weir.ClassQuota, RetryAfter: time.Hour}))
		s := newSubject(t, weir.WithChecks(unpaid.Params("user").Except("billing")))
		var events []weir.Event
		s.Subscribe(func(e weir.Event) { events = append(events, e) }, weir.EventRefusal)
		s.set(weir.Flow("r").TokenBucket(1, time.Minute))

		refusal := s.refusal("r", user("bob"))
		assert.Equal(t, `weir: "r" blocked by check rule "unpaid": retry after 1h0m0s`, refusal.Error())
		assert.Equal(t, weir.ClassQuota, refusal.Class())
		assert.Equal(t, 1, s.passes(2, "r", user("alice")), "the refused call was charged nothing")
		assert.Equal(t, 1, s.passes(1, "billing", user("bob")))

		snapshot := s.Snapshot()
		assert.Equal(t, weir.Refusals{Flow: 1, Other: 1}, snapshot.Resource("r").Refused)
		assert.Equal(t, weir.Decisions{Passed: 1, Refused: 1}, snapshot.Rule("unpaid").Decisions)
		synctest.Wait()
		require.Len(t, events, 2)
		assert.Equal(t, []string{"unpaid", "check", "bob"}, []string{events[0].Rule, events[0].Reason.String(), events[0].Key})
	})
}

func TestShadowCheckOnlyCounts(t *testing.T) {
	s := newSubject(t, weir.WithChecks(weir.Check("r", "trial", refuseUser("bob", weir.Verdict{Refuse: weir.ClassDenied})).Shadow()))
	assert.Equal(t, 3, s.passes(3, "r", user("bob")))
	assert.Equal(t, weir.Decisions{Passed: 3, Shadowed: 3}, s.Snapshot().Rule("trial").Decisions)
}

func TestCheckHearsOnceHowEachAdmittedCallEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked int
		var heard []weir.Outcome
		listen := func(context.Context, weir.Call) weir.Verdict {
			asked++
			return weir.Verdict{Done: func(o weir.Outcome) { heard = append(heard, o) }}
		}
		s := newSubject(t, weir.WithChecks(weir.Check("r", "listen", listen)),
			weir.WithRules(weir.Flow("r").TokenBucket(1, time.Second).MaxWait(time.Second)))
		require.NoError(t, s.try("r", nil))
		require.NoError(t, s.try("r", errDown)) // after a wait
		s.refusal("r", weir.Cost(2))
		assert.Equal(t, 3, asked)
		assert.Equal(t, []weir.Outcome{weir.Success, weir.Failure, weir.Ignored}, heard)
	})
}

func TestPanicInUserCodeLeaksNothing(t *testing.T) {
	for _, where := range []string{"check", "done", "decision", "exit"} {
		t.Run(where, func(t *testing.T) {
			armed, held := true, 0
			at := func(place string) {
				if armed && place == where {
					panic(place)
				}
			}
			count := func(context.Context, weir.Call) weir.Verdict {
				held++
				return weir.Verdict{Done: func(weir.Outcome) { held-- }}
			}
			faulty := func(context.Context, weir.Call) weir.Verdict {
				at("check")
				return weir.Verdict{Done: func(weir.Outcome) { at("done") }}
			}
			s := newSubject(t, weir.WithRules(weir.Flow("r").Concurrency(1)),
				weir.WithChecks(weir.Check("r", "count", count), weir.Check("r", "faulty", faulty)),
				weir.WithHook(weir.Hook{
					OnDecision: func(context.Context, weir.Decision) { at("decision") },
					OnExit:     func(context.Context, weir.Result) { at("exit") },
				}))
			assert.PanicsWithValue(t, where, func() { _ = s.try("r", nil) })
			armed = false
			assert.Zero(t, held)
			assert.Zero(t, s.Snapshot().Resource("r").InFlight)
			assert.Equal(t, 2, s.passes(2, "r"))
		})
	}
}

func TestCheckClassPicksTheStatus(t *testing.T) {
	byHeader := func(_ context.Context, call weir.Call) weir.Verdict {
		return weir.Verdict{Refuse: weir.Class(call.Param("header:Class"))}
	}
	s := newSubject(t, weir.WithChecks(weir.Check("*", "by-header", byHeader).Params("header:Class")))
	handler := weirhttp.Middleware(s.Guard)(http.NotFoundHandler())
	for class, want := range map[weir.Class]int{"": 404, weir.ClassQuota: 429, weir.ClassDenied: 403, weir.ClassUnavailable: 503} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Class", string(class))
		handler.ServeHTTP(w, r)
		assert.Equal(t, want, w.Code, class)
	}
}

func TestInvalidChecksAreRefused(t *testing.T) {
	admit := refuseUser("nobody", weir.Verdict{})
	_, err := weir.New(weir.WithChecks(weir.Check("r", "a", nil)))
	assert.ErrorContains(t, err, `rule "a": decide is nil`)
	_, err = weir.New(weir.WithChecks(weir.Check("r", "a", admit)), weir.WithRules(weir.Adaptive("*").Named("a")))
	assert.ErrorContains(t, err, "is also used")
}

func TestHookSeesEachCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type spanKey struct{}
		var decisions []weir.Decision
		var results []weir.Result
		s := newSubject(t, weir.WithRules(weir.Flow("r").TokenBucket(1, time.Second).MaxWait(time.Second)),
			weir.WithHook(weir.Hook{
				OnDecision: func(ctx context.Context, d weir.Decision) {
					assert.Equal(t, "span", ctx.Value(spanKey{}))
					decisions = append(decisions, d)
				},
				OnExit: func(ctx context.Context, r weir.Result) {
					assert.Equal(t, "span", ctx.Value(spanKey{}))
					results = append(results, r)
				},
			}))
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), spanKey{}, "span"))
		call := func(result error, opts ...weir.CallOption) error {
			_, err := weir.Do(ctx, s.Guard, "r", func(context.Context) (int, error) {
				time.Sleep(250 * time.Millisecond)
				return 0, result
			}, opts...)
			return err
		}
		require.NoError(t, call(nil))
		require.ErrorIs(t, call(errDown), errDown)
		refusal := call(nil, weir.Cost(2))
		cancel()
		require.ErrorIs(t, call(nil), context.Canceled)

		assert.Equal(t, []weir.Decision{
			{Resource: "r"}, {Resource: "r", Waited: 750 * time.Millisecond},
			{Resource: "r", Err: refusal}, {Resource: "r", Err: context.Canceled},
		}, decisions)
		assert.Equal(t, []weir.Result{
			{Resource: "r", Outcome: weir.Success, Latency: 250 * time.Millisecond},
			{Resource: "r", Outcome: weir.Failure, Latency: 250 * time.Millisecond},
		}, results)
	})
}
