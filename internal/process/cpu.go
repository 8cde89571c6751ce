package process

import (
	"runtime"
	"time"
)

// CPUMeter reads this process's use of the CPU. It is not safe for concurrent
// use. Make one with [NewCPUMeter].
type CPUMeter struct {
	stated float64
	cgroup cgroupLimit
}

// NewCPUMeter returns a meter. A stated quota, in cores, replaces the cgroup's
// when it is above zero.
func NewCPUMeter(stated float64) *CPUMeter {
	return &CPUMeter{stated: stated, cgroup: cgroupLimit{controller: cpuController}}
}

// CPU returns the CPU time used so far, and the cores that the process may use:
// the least of the quota, the affinity mask and GOMAXPROCS. Both are zero where
// the time cannot be read.
func (m *CPUMeter) CPU() (used time.Duration, cores float64) {
	used, err := cpuTime()
	if err != nil {
		return 0, 0
	}
	return used, min(m.quota(), float64(runtime.NumCPU()), float64(runtime.GOMAXPROCS(0)))
}

func (m *CPUMeter) quota() float64 {
	if m.stated > 0 {
		return m.stated
	}
	return m.cgroup.get()
}
