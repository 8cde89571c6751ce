// Package process reads how much CPU and memory this process uses, and how much
// it may use.
//
// There are two meters. [CPUMeter] takes CPU time from the kernel's own account
// of the caller, and never from a file under /proc, which HOST_PROC or a foreign
// PID namespace can point at another process. [MemoryMeter] takes its figures from
// runtime/metrics, which does not stop the world.
//
// Both take their limit as the least of what Go allows (GOMAXPROCS, GOMEMLIMIT)
// and what Linux control groups allow, in version 1 or 2. A group is also bound
// by its ancestors, so every visible one counts. A mount that does not hold the
// process is ignored. The groups' files are read again every 10 seconds, because
// a container can be resized; every other reading opens no file.
//
// A meter starts no goroutine, and reads only when it is asked.
package process
