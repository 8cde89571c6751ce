package adaptive

import (
	"time"

	"github.com/weir-go/weir/internal/shed"
)

// Cause says why calls are shed. It is a string, such as "queue", and
// is empty when they are not.
type Cause = shed.Cause

// The causes.
const (
	// CauseQueue is a standing queue for the process's CPU.
	CauseQueue = shed.CauseQueue
	// CauseCPU is the rule's MaxCPU.
	CauseCPU = shed.CauseCPU
	// CauseConcurrency is a queue for a dependency, such as a pool or an upstream.
	CauseConcurrency = shed.CauseConcurrency
	// CauseStall is calls that pile up behind a dependency that answers nothing.
	CauseStall = shed.CauseStall
	// CauseMemory is calls in flight that fill the memory.
	CauseMemory = shed.CauseMemory
)

// Change reports that shedding began or ended. It is plain data.
type Change struct {
	// Resource is the first that was refused, and SharedWith up to 50 others that
	// waited for the same thing. Both are empty when the bottleneck is the CPU.
	Resource   string
	SharedWith []string
	Shedding   bool
	// Cause is what began it.
	Cause Cause
}

// Status is what a [Shedder] sees of the process. It is plain data.
type Status struct {
	// Shedding and Cause are about the CPU. Bottlenecks has every cause.
	Shedding bool  `json:"shedding"`
	Cause    Cause `json:"cause,omitempty"`
	// CPU is the share of CPUQuota used since the last reading, from 0 to 1.
	CPU float64 `json:"cpu"`
	// CPUQuota is in cores, and 0 where the system does not report CPU time.
	CPUQuota float64 `json:"cpu_quota"`
	MaxCPU   float64 `json:"max_cpu,omitempty"`
	// Queue counts the goroutines that wait for a processor, and Delay is how
	// long a request waits. Both are 0 while no calls come.
	Queue       int           `json:"queue"`
	Delay       time.Duration `json:"delay_ns"`
	TargetDelay time.Duration `json:"target_delay_ns"`
	// Rate is the pace in calls a second, or 0 when there is none.
	Rate float64 `json:"rate,omitempty"`
	// Memory is the share of its limit that is live, or 0 with no limit.
	Memory float64 `json:"memory,omitempty"`
	// Bottlenecks are those that have a limit now.
	Bottlenecks []Bottleneck `json:"bottlenecks,omitempty"`
}

// Bottleneck is something that is full, and that some resources share. It is plain data.
//
//   - ID numbers a dependency for as long as it has a limit. It is 0 for other causes.
//   - Cause says what is full, and Shedding whether calls are being refused.
//   - Resources names the busiest 50 of the ResourceCount resources that share it. It
//     is empty for the CPU, which all share.
//   - Limit is on the InFlight calls of them all, and Delay is how long a call queues.
//   - Shed lists up to 8 that are refused most.
type Bottleneck = shed.Bottleneck

// Share is one resource's or tenant's part of the refusals at a [Bottleneck]. It is plain data.
//
//   - Name is the resource or, if Tenant is set, the value of the rule's FairBy, which a
//     guard masks if it can be a secret. A Tenant with no Name stands for all new values.
//   - Refusals is its part of those of the last few seconds, from 0 to 1. It can be too
//     low by a ninth.
type Share = shed.Share

// GateStatus is what a [Gate] sees of its resource. It is plain data.
type GateStatus struct {
	// Shedding is whether its calls are refused for a cause other than the CPU.
	Shedding bool `json:"shedding"`
	// Bottleneck is the ID of the dependency that it waits for, and Limit is shared
	// by all that do. Both are 0 while the resource needs no limit.
	Bottleneck int `json:"bottleneck,omitempty"`
	Limit      int `json:"limit"`
	InFlight   int `json:"in_flight"`
	// Latency is the recent mean, and Baseline the mean with no queue.
	Latency  time.Duration `json:"latency_ns"`
	Baseline time.Duration `json:"baseline_ns"`
}
