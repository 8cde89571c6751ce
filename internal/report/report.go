// Package report is what an instance tells a dashboard of itself, and the form in
// which that travels with its heartbeats.
package report

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-go/weir/observe"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/process"
)

const (
	reportFormat = 1
	// A heartbeat carries this many resources and as many rules: the busiest.
	maxReported    = 2000
	maxReportJSON  = 8 << 20
	maxReportAge   = 5 * time.Second
	recentChanges  = 50
	recentRefusals = 30
	maxErrorText   = 1024
	// idlePerWork keeps reports to about 2% of a core.
	idlePerWork = 50
)

// Report is a [observe.Snapshot] with what else a dashboard shows of a process. A guard
// that has a store sends one with its heartbeats. It is plain data.
type Report struct {
	observe.Snapshot
	// Started is the time of the guard's first report. When it changes, the
	// counts have started again.
	Started time.Time `json:"started"`
	// CPUTime is what the process has used, and Cores what it may use. Both are
	// 0 where the system does not report them.
	CPUTime time.Duration `json:"cpu_time_ns"`
	Cores   float64       `json:"cores"`
	// Changes and Refusals are the last 50 and 30 events, oldest first.
	Changes  []observe.Event `json:"changes,omitempty"`
	Refusals []observe.Event `json:"refusals,omitempty"`
	// Omitted counts the quietest resources, which a heartbeat had no room for.
	Omitted int `json:"omitted,omitempty"`
}

// storedReport is the form in a heartbeat, under gzip.
type storedReport struct {
	Format int `json:"format"`
	Report
}

// Guard is what a report is read from.
type Guard interface {
	Snapshot() observe.Snapshot
	Subscribe(notify func(observe.Event), kinds ...observe.EventKind) (cancel func())
}

// Reporter makes the reports of one guard, and costs nothing until the first. Make
// one with [New].
type Reporter struct {
	guard Guard

	mu                sync.Mutex
	started           time.Time
	cpu               *process.CPUMeter
	changes, refusals []observe.Event

	// Only the heartbeat uses these.
	zip   *gzip.Writer
	sent  []byte
	stale time.Time
}

// New returns a reporter, which lasts as long as the guard.
func New(guard Guard) *Reporter { return &Reporter{guard: guard} }

// Report reads the guard's statistics. It keeps events from the first call on, and
// is safe for concurrent use.
func (r *Reporter) Report() Report {
	report := Report{Snapshot: r.guard.Snapshot()}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cpu == nil {
		r.started, r.cpu = report.Time, process.NewCPUMeter(report.CPUQuota)
		r.guard.Subscribe(r.record)
	}
	report.Started, report.Changes, report.Refusals = r.started, slices.Clone(r.changes), slices.Clone(r.refusals)
	report.CPUTime, report.Cores = r.cpu.CPU()
	return report
}

func (r *Reporter) record(e observe.Event) {
	list, most := &r.changes, recentChanges
	if e.Kind == observe.EventRefusal {
		list, most = &r.refusals, recentRefusals
	}
	e.Error = strings.Clone(strings.ToValidUTF8(e.Error[:min(len(e.Error), maxErrorText)], "?"))
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = Keep(*list, e, most, func(e observe.Event) string { return e.Resource })
}

// Heartbeat returns at most [driver.MaxReport] bytes. It repeats the last
// ones for long enough that reports take about 2% of a core at most. Calls must
// not overlap.
func (r *Reporter) Heartbeat() []byte {
	began := time.Now()
	if began.Before(r.stale) {
		return r.sent
	}
	if r.zip == nil {
		r.zip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	}
	report := r.Report()
	r.sent = nil
	for most := maxReported; most > 0 && r.sent == nil; most /= 2 {
		report.trim(most)
		r.sent = report.encode(r.zip)
	}
	r.stale = began.Add(min(idlePerWork*time.Since(began), maxReportAge))
	return r.sent
}

// encode returns nil if the report does not fit.
func (r Report) encode(zip *gzip.Writer) []byte {
	text, err := json.Marshal(storedReport{reportFormat, r})
	if err != nil || len(text) > maxReportJSON {
		return nil
	}
	var out bytes.Buffer
	zip.Reset(&out)
	_, _ = zip.Write(text) // Close repeats the error
	if zip.Close() != nil || out.Len() > driver.MaxReport {
		return nil
	}
	return out.Bytes()
}

func (r *Report) trim(most int) {
	if over := len(r.Resources) - most; over > 0 {
		r.Omitted += over
		r.Resources = busiest(r.Resources, most, func(s observe.ResourceStats) uint64 { return s.Passed + s.Refused.Total() })
		slices.SortFunc(r.Resources, func(a, b observe.ResourceStats) int { return cmp.Compare(a.Name, b.Name) })
	}
	if len(r.Rules) > most {
		r.Rules = busiest(r.Rules, most, func(s observe.RuleStats) uint64 { return s.Passed + s.Refused })
	}
}

func busiest[T any](list []T, most int, calls func(T) uint64) []T {
	slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(calls(b), calls(a)) })
	return list[:most]
}

// Parse reads the Report of a [cluster.Instance]. It holds the instance's
// 2,000 busiest resources and rules, or fewer if those pass 8 MB as JSON.
func Parse(data []byte) (Report, error) {
	var stored storedReport
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(text, maxReportJSON)).Decode(&stored)
	}
	if err != nil {
		return Report{}, fmt.Errorf("weir: cannot read the report: %w", err)
	}
	if stored.Format != reportFormat {
		return Report{}, fmt.Errorf("weir: the report has format %d, want %d", stored.Format, reportFormat)
	}
	return stored.Report, nil
}
