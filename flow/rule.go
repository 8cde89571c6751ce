package flow

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/response"
	"github.com/weir-go/weir/rule"
)

// Algorithm names a way of limiting. The zero value means TokenBucket.
type Algorithm string

// The algorithms, each with its promise for Limit calls in Per.
const (
	// TokenBucket starts full, and admits at most burst + rate × t in any span t.
	TokenBucket Algorithm = "token-bucket"
	// LeakyBucket spaces calls evenly, and queues them up to MaxWait.
	LeakyBucket Algorithm = "leaky-bucket"
	// FixedWindow admits at most Limit in each window, aligned to UTC.
	FixedWindow Algorithm = "fixed-window"
	// SlidingWindow admits at most Limit in any ten consecutive tenths of Per.
	SlidingWindow Algorithm = "sliding-window"
	// SlidingLog admits at most Limit in any span of Per.
	SlidingLog Algorithm = "sliding-log"
	// Calendar admits at most Limit in each Period, in a time zone.
	Calendar Algorithm = "calendar"
	// Concurrency admits at most Limit calls at a time, whatever they cost.
	Concurrency Algorithm = "concurrency"
)

const (
	// MaxLimit bounds a limit, a burst and the cost of a call.
	MaxLimit = min(1e15, math.MaxInt)
	// MaxWait bounds how long a call may be made to wait.
	MaxWait = 366 * 24 * time.Hour

	// maxTokensPerNano keeps a bucket's clock inside an int64 for 20 years.
	maxTokensPerNano = 10
	defaultLeakyWait = 500 * time.Millisecond
)

// Spec is a limit and the algorithm that enforces it. It is plain data. Its
// zero value is invalid because it lacks a Per.
type Spec struct {
	// Algorithm is a token bucket by default.
	Algorithm Algorithm `json:"algorithm,omitempty"`
	// Limit is what may be used in Per. Zero refuses everything.
	Limit int `json:"limit"`
	// LimitFrom names a param whose value is the limit, in decimal digits. A call that has
	// no valid one gets Limit.
	LimitFrom string `json:"limit_from,omitempty"`
	// Per is the period. Concurrency and Calendar have none.
	Per time.Duration `json:"per,omitempty"`
	// Period is that of a Calendar. TimeZone is an IANA name such as
	// "America/New_York", or an offset such as "+09:00". The default is UTC.
	Period   Period `json:"period,omitempty"`
	TimeZone string `json:"time_zone,omitempty"`
	// Burst is a bucket's size: by default Limit for a token bucket and 1 for
	// a leaky one.
	Burst *int `json:"burst,omitempty"`
	// MaxWait is how long a call may queue: by default 500 ms for a leaky
	// bucket and 0 for the rest.
	MaxWait *time.Duration `json:"max_wait,omitempty"`
	// WarmUp makes an idle bucket start at a third of its rate, and climb to
	// the full rate over this much use.
	WarmUp time.Duration `json:"warm_up,omitempty"`
	// PerCall charges one for each call, whatever its cost.
	PerCall bool `json:"per_call,omitempty"`
	// CountStatuses leaves charged only the calls that are answered with one of these
	// HTTP statuses, or not at all. It needs a guard.
	CountStatuses []int `json:"count_statuses,omitempty"`
	// BanFor is how long a key that goes over the limit is refused.
	BanFor time.Duration `json:"ban_for,omitempty"`
	// Shared makes all matching resources draw on one state.
	Shared bool `json:"shared,omitempty"`
	// Cluster makes the limit hold for a whole fleet.
	Cluster rule.Mode `json:"cluster,omitempty"`
	// OnStoreFailure says what a cluster rule does while its store is down.
	OnStoreFailure rule.Policy `json:"on_store_failure,omitempty"`
}

// Rule limits the calls to a resource. It is plain data.
type Rule struct {
	rule.Scope
	Spec
	// Refusal is the HTTP response to the calls that the rule refuses.
	Refusal *rule.Response `json:"refusal,omitempty"`
}

// ID returns the rule's identity, such as "flow:checkout:token-bucket:1s".
func (r Rule) ID() string { return field.ID(r.Scope, rule.KindFlow, r.shape()) }

func (s Spec) shape() string { return field.Shape(s.Algorithm, s.Per, s.Period, s.TimeZone) }

// Response returns the Refusal.
func (r Rule) Response() *rule.Response { return r.Refusal }

// Validate returns every fault of the rule.
func (r Rule) Validate() rule.Faults {
	var f field.Faults
	f.Scope(r.Scope)
	response.Check(&f, r.Refusal)
	return append(f, r.Spec.Validate()...).Of(rule.KindFlow, r.ID())
}

// WithDefaults returns the spec with its Algorithm, MaxWait and any TimeZone filled in.
func (s Spec) WithDefaults() Spec {
	s.Algorithm = s.algorithm()
	if s.Algorithm == Calendar {
		s.TimeZone = s.zone()
	}
	if s.MaxWait == nil && s.Algorithm == LeakyBucket {
		s.MaxWait = new(defaultLeakyWait)
	} else if s.MaxWait == nil {
		s.MaxWait = new(time.Duration)
	}
	return s
}

func (s Spec) algorithm() Algorithm { return cmp.Or(s.Algorithm, TokenBucket) }

// Capacity returns the most that may be used at one instant: a bucket's burst,
// or else the limit.
func (s Spec) Capacity() int { return s.CapacityAt(s.Limit) }

// CapacityAt returns the Capacity that the spec would have under another limit.
func (s Spec) CapacityAt(limit int) int {
	switch {
	case limit <= 0:
		return 0
	case s.Burst != nil && s.Limit > 0:
		return int(min(meter.Scale(*s.Burst, limit, s.Limit), MaxLimit))
	case s.Algorithm == LeakyBucket:
		return field.Or(s.Burst, 1)
	}
	return field.Or(s.Burst, limit)
}

// WithLimit returns the spec with another limit. A Burst that was set scales
// with it, rounded up.
func (s Spec) WithLimit(limit int) Spec {
	if s.Burst != nil && s.Limit > 0 && limit > 0 {
		s.Burst = new(s.CapacityAt(limit))
	}
	s.Limit = limit
	return s
}

func (s Spec) isBucket() bool { return s.algorithm() == TokenBucket || s.Algorithm == LeakyBucket }

// Validate returns every fault of the spec.
func (s Spec) Validate() rule.Faults {
	var f field.Faults
	f.OneOf("algorithm", string(s.algorithm()), string(TokenBucket), string(LeakyBucket),
		string(FixedWindow), string(SlidingWindow), string(SlidingLog), string(Calendar), string(Concurrency))
	f.Int("limit", &s.Limit, 0, int64(s.HighestLimit()))
	switch {
	case s.Algorithm == Concurrency && s.Per != 0:
		f.Add("per", "is set, want none: concurrency has no period")
	case s.Algorithm == Calendar && s.Per != 0:
		f.Add("per", "is set, want none: a calendar goes by period")
	case s.Algorithm != Concurrency && s.Algorithm != Calendar:
		f.Duration("per", &s.Per, time.Microsecond, rule.MaxDuration)
	}
	s.checkCalendar(&f)
	s.checkLimitFrom(&f)
	f.Duration("max_wait", s.MaxWait, 0, MaxWait)
	if s.isBucket() {
		f.Int("burst", s.Burst, 1, MaxLimit)
		f.Duration("warm_up", &s.WarmUp, 0, MaxWait)
	} else {
		const bucketsOnly = "is set, want it only with token-bucket or leaky-bucket"
		if s.Burst != nil {
			f.Add("burst", bucketsOnly)
		}
		if s.WarmUp != 0 {
			f.Add("warm_up", bucketsOnly)
		}
	}
	s.checkStatuses(&f)
	s.checkBan(&f)
	s.checkCluster(&f)
	return rule.Faults(f)
}

// HighestLimit returns the highest valid Limit for the algorithm and the period:
// [MaxLimit], or for a bucket ten a nanosecond if that is less.
func (s Spec) HighestLimit() int {
	if s.isBucket() && s.Per > 0 && s.Per <= time.Duration(MaxLimit)/maxTokensPerNano {
		return int(s.Per) * maxTokensPerNano
	}
	return MaxLimit
}

func (s Spec) checkLimitFrom(f *field.Faults) {
	if s.LimitFrom == "" {
		return
	}
	f.Param("limit_from", s.LimitFrom)
	if s.Cluster == rule.Leased || s.Cluster == rule.Split {
		f.Add("cluster", fmt.Sprintf("is %s, want exact with limit_from: no other mode asks the store for each call", s.Cluster))
	}
}

func (s Spec) checkCluster(f *field.Faults) {
	if s.Cluster == "" {
		if s.OnStoreFailure != "" {
			f.Add("on_store_failure", "is set, want it only with cluster")
		}
		return
	}
	f.OneOf("cluster", string(s.Cluster), string(rule.Exact), string(rule.Leased), string(rule.Split))
	if s.OnStoreFailure != "" {
		f.OneOf("on_store_failure", string(s.OnStoreFailure), string(rule.Share), string(rule.Admit), string(rule.Refuse))
	}
	if s.Cluster == rule.Leased && s.algorithm() != TokenBucket && s.Algorithm != FixedWindow {
		f.Add("cluster", fmt.Sprintf("is leased, want exact or split with %.40s: only token-bucket and fixed-window can be leased", s.Algorithm))
	}
}

// Kind returns [rule.KindFlow].
func (Rule) Kind() rule.Kind { return rule.KindFlow }

// Params returns the rule's LimitFrom, if it has one.
func (r Rule) Params() []string {
	if r.LimitFrom == "" {
		return nil
	}
	return []string{r.LimitFrom}
}
