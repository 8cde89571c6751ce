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
	// CauseConcurrency is a queue inside one resource, such as for a pool.
	CauseConcurrency = shed.CauseConcurrency
)

// Change reports that shedding began or ended. It is plain data.
type Change struct {
	// Resource is empty when the whole process is meant.
	Resource string
	Shedding bool
	// Cause is what began it.
	Cause Cause
}

// Status is what a [Shedder] sees of the process. It is plain data.
type Status struct {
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
}

// GateStatus is what a [Gate] sees of its resource. It is plain data.
type GateStatus struct {
	// Shedding is whether the limit is refusing calls.
	Shedding bool `json:"shedding"`
	// Limit is 0 while the resource needs none.
	Limit    int `json:"limit"`
	InFlight int `json:"in_flight"`
	// Latency is the recent mean, and Baseline the mean with no queue.
	Latency  time.Duration `json:"latency_ns"`
	Baseline time.Duration `json:"baseline_ns"`
}
