package shed

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFallInPaceLeavesNoLongDebt(t *testing.T) {
	var p pacer
	p.set(0, pace{cause: CauseCPU, rate: 80_000, burst: 10_000})
	for range 10_000 {
		require.Empty(t, p.admit(0, normal))
	}
	p.set(0, pace{cause: CauseCPU, rate: 10})
	assert.Equal(t, CauseCPU, p.admit(0, normal))
	assert.Empty(t, p.admit(int64(time.Second), normal))
}
