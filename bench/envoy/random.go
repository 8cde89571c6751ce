package main

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir-go/weir/bench/internal/measure"
)

// The words are few, so that descriptors meet, and some join into one another.
//
// Left out are a "*" inside a value, which this version of the original lacks, and
// quota_mode, whose meaning changed after it. So is the unit second, as a window would
// often end between the two services' answers.
var (
	keys         = []string{"a", "b", "a_b", "user"}
	configValues = []string{"", "", "", "x", "b_x", "xy", "x*", "xy*", "*"}
	values       = []string{"", "x", "b_x", "xy", "xyz", "x*", "q", "é"}
	names        = []string{"", "", "n1", "n2", "n3"}
)

const (
	maxLevels      = 3
	maxSiblings    = 6
	maxDescriptors = 4
	maxLimit       = 30
	maxCost        = 6
)

type random struct {
	*rand.Rand
	units []string
}

// distinctUnits returns those whose windows start at different times for a while. The
// original's key has only the start, so it gives two units one counter when they meet.
func distinctUnits(now time.Time) (units []string) {
	const minute, hour, day, while = 60, 3600, 86_400, 600
	starts := map[int64]bool{}
	for _, u := range []struct {
		name   string
		length int64
	}{{"minute", minute}, {"hour", hour}, {"day", day}, {"week", 7 * day}, {"month", 30 * day}, {"year", 365 * day}} {
		into := now.Unix() % u.length
		if u.length == minute || into >= minute && into < u.length-while && !starts[now.Unix()-into] {
			units, starts[now.Unix()-into] = append(units, u.name), true
		}
	}
	return units
}

func (r random) pick(from []string) string { return from[r.IntN(len(from))] }
func (r random) oneIn(n int) bool          { return r.IntN(n) == 0 }

type node struct {
	Key            string `json:"key"`
	Value          string `json:"value,omitempty"`
	RateLimit      *limit `json:"rate_limit,omitempty"`
	Descriptors    []node `json:"descriptors,omitempty"`
	ShadowMode     bool   `json:"shadow_mode,omitempty"`
	DetailedMetric bool   `json:"detailed_metric,omitempty"`
	ValueToMetric  bool   `json:"value_to_metric,omitempty"`
	ShareThreshold bool   `json:"share_threshold,omitempty"`
}

type limit struct {
	Unit      string              `json:"unit,omitempty"`
	Requests  int                 `json:"requests_per_unit,omitempty"`
	Unlimited bool                `json:"unlimited,omitempty"`
	Name      string              `json:"name,omitempty"`
	Replaces  []map[string]string `json:"replaces,omitempty"`
}

type domain struct {
	Domain      string `json:"domain"`
	Descriptors []node `json:"descriptors"`
}

// yaml returns JSON, which is YAML too.
func (d domain) yaml() string { return string(measure.Must(json.MarshalIndent(d, "", " "))) }

func (r random) level(depth int) (nodes []node) {
	taken := map[string]bool{}
	for range 1 + r.IntN(maxSiblings) {
		n := node{Key: r.pick(keys), Value: r.pick(configValues), ShadowMode: r.oneIn(8), DetailedMetric: r.oneIn(8), ValueToMetric: r.oneIn(8)}
		name := strings.TrimSuffix(n.Key+"_"+n.Value, "_")
		if taken[name] {
			continue
		}
		taken[name], n.ShareThreshold = true, strings.HasSuffix(n.Value, "*") && r.oneIn(2)
		if !r.oneIn(5) {
			n.RateLimit = r.limit()
		}
		if depth < maxLevels && r.oneIn(2) {
			n.Descriptors = r.level(depth + 1)
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func (r random) limit() *limit {
	l := &limit{Name: r.pick(names), Unlimited: r.oneIn(10)}
	if !l.Unlimited {
		l.Unit, l.Requests = r.pick(r.units), r.IntN(maxLimit)
	}
	if other := r.pick(names); other != "" && other != l.Name && r.oneIn(3) {
		l.Replaces = []map[string]string{{"name": other}}
	}
	return l
}

func (r random) request(d domain) *rlsv3.RateLimitRequest {
	request := &rlsv3.RateLimitRequest{Domain: d.Domain}
	if r.oneIn(100) {
		request.Domain = r.pick([]string{"", "unknown"})
	}
	if r.oneIn(4) {
		request.HitsAddend = r.Uint32N(maxCost)
	}
	for range 1 + r.IntN(maxDescriptors) {
		request.Descriptors = append(request.Descriptors, r.descriptor(d.Descriptors))
	}
	if r.oneIn(200) {
		request.Descriptors = nil
	}
	return request
}

// descriptor mostly follows the tree's keys, so that most meet a limit.
func (r random) descriptor(level []node) *commonv3.RateLimitDescriptor {
	d := new(commonv3.RateLimitDescriptor)
	for more := !r.oneIn(100); more; more = len(level) > 0 && r.oneIn(2) || r.oneIn(20) {
		e := &commonv3.RateLimitDescriptor_Entry{Key: r.pick(keys), Value: r.pick(values)}
		if len(level) > 0 && !r.oneIn(10) {
			n := level[r.IntN(len(level))]
			e.Key, level = n.Key, n.Descriptors
			if n.Value != "" && r.oneIn(2) {
				e.Value = strings.ReplaceAll(n.Value, "*", r.pick(values))
			}
		}
		d.Entries = append(d.Entries, e)
	}
	if r.oneIn(5) {
		d.HitsAddend = wrapperspb.UInt64(r.Uint64N(maxCost))
	}
	if unit := typev3.RateLimitUnit_value[strings.ToUpper(r.pick(r.units))]; unit != 0 && r.oneIn(10) {
		d.Limit = &commonv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: r.Uint32N(maxLimit), Unit: typev3.RateLimitUnit(unit)}
	}
	return d
}
