package shed

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInstantCallAfterALongPauseLeavesABaseline(t *testing.T) {
	var r resource
	r.follow(&sample{}, 24*3600, DefaultTargetDelay.Seconds())
	assert.False(t, math.IsNaN(r.baseline+r.lowest))
}
