package shed

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFallInPaceLeavesNoLongDebt(t *testing.T) {
	var p pacer
	admit := func(at time.Duration) Cause { return p.admit(&claim{now: int64(at), weight: 1, work: 1}) }
	p.set(&tick{}, pace{cause: CauseCPU, rate: 80_000, burst: 10_000})
	for range 5000 {
		require.Empty(t, admit(0))
	}
	p.set(&tick{}, pace{cause: CauseCPU, rate: 10})
	assert.Equal(t, CauseCPU, admit(0))
	assert.Empty(t, admit(2*time.Second))
}
