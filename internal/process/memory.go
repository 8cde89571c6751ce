package process

import "runtime/metrics"

// Memory is one reading, in bytes. It sees what the Go runtime manages, and not
// the memory of C code or of other processes in the cgroup.
type Memory struct {
	// Limit is the lesser of GOMEMLIMIT and the cgroup's limit, or 0 with neither.
	Limit uint64
	// Used is what GOMEMLIMIT counts: all that the runtime has mapped and not
	// given back. It includes garbage, so a healthy process can sit at its limit.
	Used uint64
	// Live is the heap that the last collection found reachable. It changes only
	// when Collections does.
	Live uint64
	// Heap is the part of Used that is objects now, live or not yet swept.
	Heap uint64
	// Stacks is the part of Used that is goroutine stacks.
	Stacks uint64
	// Allocated is the heap allocated since the process started.
	Allocated uint64
	// Collections counts the garbage collections that have finished.
	Collections uint64
}

// noMemoryLimit is the least value that stands for no limit. Go writes that as
// the largest int64, and cgroup version 1 as the same rounded down to a page.
const noMemoryLimit = 1 << 62

// The indexes of a meter's samples.
const (
	goLimit = iota
	mapped
	released
	live
	objects
	stacks
	allocated
	collections
	sampleCount
)

// MemoryMeter reads this process's use of memory. It is not safe for concurrent
// use. Make one with [NewMemoryMeter].
type MemoryMeter struct {
	cgroup  cgroupLimit
	samples [sampleCount]metrics.Sample
}

// NewMemoryMeter returns a meter.
func NewMemoryMeter() *MemoryMeter {
	return &MemoryMeter{
		cgroup: cgroupLimit{controller: memoryController},
		samples: [...]metrics.Sample{
			goLimit:     {Name: "/gc/gomemlimit:bytes"},
			mapped:      {Name: "/memory/classes/total:bytes"},
			released:    {Name: "/memory/classes/heap/released:bytes"},
			live:        {Name: "/gc/heap/live:bytes"},
			objects:     {Name: "/memory/classes/heap/objects:bytes"},
			stacks:      {Name: "/memory/classes/heap/stacks:bytes"},
			allocated:   {Name: "/gc/heap/allocs:bytes"},
			collections: {Name: "/gc/cycles/total:gc-cycles"},
		},
	}
}

// Memory takes a reading. It allocates nothing, but it holds a lock of the
// runtime's for about a microsecond, so do not take one for each call.
func (m *MemoryMeter) Memory() Memory {
	metrics.Read(m.samples[:])
	value := func(index int) uint64 { return m.samples[index].Value.Uint64() }
	reading := Memory{
		Used:        value(mapped) - value(released),
		Live:        value(live),
		Heap:        value(objects),
		Stacks:      value(stacks),
		Allocated:   value(allocated),
		Collections: value(collections),
	}
	limit := min(float64(value(goLimit)), m.cgroup.get())
	if limit < noMemoryLimit {
		reading.Limit = uint64(limit)
	}
	return reading
}
