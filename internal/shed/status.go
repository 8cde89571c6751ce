package shed

import (
	"cmp"
	"slices"
	"time"
)

// reportedResources is how many of a bottleneck's resources a report names.
const reportedResources = 50

// Cause is adaptive.Cause.
type Cause string

// The causes, which package adaptive describes.
const (
	CauseQueue       Cause = "queue"
	CauseCPU         Cause = "cpu"
	CauseConcurrency Cause = "concurrency"
	CauseStall       Cause = "stall"
	CauseMemory      Cause = "memory"
)

// Change converts to an adaptive.Change, which describes its fields.
type Change struct {
	Resource   string
	SharedWith []string
	Shedding   bool
	Cause      Cause
}

// Status converts to an adaptive.Status, which describes its fields.
type Status struct {
	Shedding           bool
	Cause              Cause
	CPU                float64
	CPUQuota           float64
	MaxCPU             float64
	Queue              int
	Delay, TargetDelay time.Duration
	Rate               float64
	Memory             float64
	Bottlenecks        []Bottleneck
}

// Bottleneck is adaptive.Bottleneck, which describes its fields.
type Bottleneck struct {
	ID            int           `json:"id,omitempty"`
	Cause         Cause         `json:"cause"`
	Shedding      bool          `json:"shedding"`
	Resources     []string      `json:"resources,omitempty"`
	ResourceCount int           `json:"resource_count,omitempty"`
	Limit         int           `json:"limit,omitempty"`
	InFlight      int           `json:"in_flight,omitempty"`
	Delay         time.Duration `json:"delay_ns,omitempty"`
	Shed          []Share       `json:"shed,omitempty"`
}

// Share is adaptive.Share, which describes its fields.
type Share struct {
	Name     string  `json:"name,omitempty"`
	Tenant   bool    `json:"tenant,omitempty"`
	Refusals float64 `json:"refusals"`
}

// GateStatus converts to an adaptive.GateStatus, which describes its fields.
type GateStatus struct {
	Shedding   bool
	Bottleneck int
	Limit      int
	InFlight   int
	Latency    time.Duration
	Baseline   time.Duration
}

// Status reads the CPU, and reports it with the latest reading of the rest.
func (s *Shedder) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	s.cpu.read(now, s.signals)
	cause := s.episode.current(now)
	status := Status{
		Shedding: cause != "", Cause: cause,
		CPU: min(1, s.cpu.share), CPUQuota: s.cpu.cores, MaxCPU: s.maxCPU,
		TargetDelay: time.Duration(s.target.Load()),
	}
	if !s.current(now) {
		return status
	}
	status.Queue, status.Delay, status.Rate = s.reading.Runnable, max(s.reading.Delay, s.reading.Waiting), s.pace.rate/s.meanWork
	if m := s.memory.reading; m.Limit > 0 {
		status.Memory = float64(m.Live) / float64(m.Limit)
	}
	if cause != "" {
		status.Bottlenecks = []Bottleneck{{Cause: cause, Shedding: true, Delay: status.Delay, Shed: s.pacer.shed()}}
	}
	status.Bottlenecks = append(status.Bottlenecks, s.limits(now)...)
	return status
}

// current reports whether calls have kept the controllers' view up to date.
func (s *Shedder) current(now int64) bool { return seconds(now-s.ticked) < linger }

// limits describes the bottlenecks that have slots.
func (s *Shedder) limits(now int64) (all []Bottleneck) {
	describe := func(limit *slots, kind int) Bottleneck {
		b := limit.status(now)
		under := limit.under(kind, s.resources)
		b.Resources, b.ResourceCount = busiestNames(under), len(under)
		return b
	}
	if s.memory.slots != nil {
		all = append(all, describe(s.memory.slots, memorySlots))
	}
	if s.stall.slots != nil {
		all = append(all, describe(s.stall.slots, stallSlots))
	}
	for _, d := range s.grouping.dependencies {
		b := describe(&d.slots, dependencySlots)
		b.ID, b.Delay = d.id, time.Duration(nanoseconds(max(0, d.control.delay)))
		all = append(all, b)
	}
	return all
}

// busiestNames lists the busiest of some resources, in order of name.
func busiestNames(resources []*resource) (names []string) {
	busiest := slices.SortedStableFunc(slices.Values(resources), func(a, b *resource) int {
		return cmp.Compare(b.served+b.refused, a.served+a.refused)
	})
	for _, r := range busiest[:min(len(busiest), reportedResources)] {
		names = append(names, r.gate.name)
	}
	slices.Sort(names)
	return names
}

// under returns the resources that are under a limit.
func (s *slots) under(kind int, resources []*resource) []*resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r *resource) bool { return r.gate.slots[kind].Load() != s })
}

// publish tells a limit's episodes who is under it.
func (s *slots) publish(resources []*resource) {
	s.episode.resources.Store(new(busiestNames(resources)))
}

// Status reports the limit that the resource is under, and its latency.
func (g *Gate) Status() GateStatus {
	s, r := g.shedder, &g.resource
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	_, inFlight := g.counts()
	status := GateStatus{
		InFlight: int(inFlight),
		Latency:  time.Duration(nanoseconds(r.latency)), Baseline: time.Duration(nanoseconds(r.baseline)),
	}
	if !s.current(now) {
		return status
	}
	status.Shedding = r.refusedAt != 0 && time.Duration(now-r.refusedAt) < episodeGap
	if d := r.dependency; d != nil {
		status.Bottleneck, status.Limit = d.id, int(d.control.aim)
	}
	return status
}
