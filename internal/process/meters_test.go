package process

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCoresAreTheLeastOfQuotaAndGOMAXPROCS(t *testing.T) {
	_, cores := NewCPUMeter(0.5).CPU()
	assert.InDelta(t, 0.5, cores, 0)

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	_, cores = NewCPUMeter(64).CPU()
	assert.InDelta(t, 1, cores, 0)
	_, cores = NewCPUMeter(0).CPU()
	assert.True(t, cores > 0 && cores <= 1, cores)
}

func TestWorkUsesCPUTimeWhateverHostProcSays(t *testing.T) {
	t.Setenv("HOST_PROC", t.TempDir())
	meter, start := NewCPUMeter(0), time.Now()
	before, cores := meter.CPU()
	require.Positive(t, cores)
	for used := before; used < before+30*time.Millisecond; used, _ = meter.CPU() {
		require.Less(t, time.Since(start), time.Minute)
	}
}

func TestLimitIsTheLesserOfGoAndCgroup(t *testing.T) {
	const noneInV1 = 9223372036854771712
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for _, c := range []struct {
		goLimit int64
		cgroup  float64
		want    uint64
	}{
		{1 << 30, 2 << 30, 1 << 30},
		{3 << 30, 2 << 30, 2 << 30},
		{1 << 30, math.Inf(1), 1 << 30},
		{math.MaxInt64, math.Inf(1), 0},
		{math.MaxInt64, noneInV1, 0},
	} {
		debug.SetMemoryLimit(c.goLimit)
		meter := NewMemoryMeter()
		meter.cgroup.value, meter.cgroup.readAt = c.cgroup, time.Now().Add(time.Hour)
		assert.Equal(t, c.want, meter.Memory().Limit, c)
	}
}

func TestLiveHeapFollowsWhatIsHeld(t *testing.T) {
	const size = 16 << 20
	meter := NewMemoryMeter()
	held := make([]byte, size)
	runtime.GC()
	with := meter.Memory()
	runtime.KeepAlive(held)
	runtime.GC()
	without := meter.Memory()

	assert.InDelta(t, size, with.Live-without.Live, size/4)
	assert.InDelta(t, size, with.Heap-without.Heap, size/4)
	assert.GreaterOrEqual(t, with.Used, with.Heap+with.Stacks)
	assert.Greater(t, without.Allocated, uint64(size))
	assert.Greater(t, without.Collections, with.Collections)
}

func TestReadingsAllocateNothing(t *testing.T) {
	cpu, memory := NewCPUMeter(0), NewMemoryMeter()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		cpu.CPU()
		memory.Memory()
	}))
}

func BenchmarkMemory(b *testing.B) {
	meter := NewMemoryMeter()
	for b.Loop() {
		meter.Memory()
	}
}
