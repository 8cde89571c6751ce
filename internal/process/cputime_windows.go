package process

import (
	"os"
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

func cpuTime() (time.Duration, error) {
	times, err := (&process.Process{Pid: int32(os.Getpid())}).Times()
	if err != nil {
		return 0, err
	}
	return time.Duration((times.User + times.System) * float64(time.Second)), nil
}
