//go:build unix

package process

import (
	"syscall"
	"time"
)

// cpuTime does not use gopsutil, which on Linux reads the /proc that HOST_PROC
// names, and on macOS without cgo runs ps.
func cpuTime() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}
