package shed

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMillionTenantsTakeBoundedMemoryAndLeaveTheKnown(t *testing.T) {
	var table flowTable
	const known = 0
	for range strangerVisits + 2 {
		table.visit(known, 0)
	}
	for key := range uint64(1_000_000) {
		table.visit(key+1, 0)
	}
	assert.LessOrEqual(t, len(table.probation.young)+len(table.probation.old), 2*generationFlows)
	assert.False(t, table.visit(known, 0).stranger(0))
}

func TestTheMostRefusedIsFoundAmongMany(t *testing.T) {
	var top topShed
	for i := range 10_000 {
		top.add(Share{Name: strconv.Itoa(i)})
		top.add(Share{Name: "loud"})
	}
	shares := top.report()
	require.NotEmpty(t, shares)
	assert.Equal(t, "loud", shares[0].Name)
	assert.InDelta(t, 0.5, shares[0].Refusals, 1.0/(reportedFlows+1))
}
