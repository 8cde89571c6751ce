package storetest

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

func (s suite) beat(b driver.Beat) driver.Fleet {
	s.Helper()
	fleet, err := s.store.Heartbeat(s.Context(), b)
	require.NoError(s, err)
	return fleet
}

func (s suite) instances() []cluster.Instance {
	s.Helper()
	list, err := s.store.Instances(s.Context())
	require.NoError(s, err)
	return list
}

// tiles checks that the instances' offsets cover the fleet's weight with no gap.
func (s suite) tiles(weights map[string]int) {
	s.Helper()
	var (
		byOffset = map[int64]int{}
		fleet    driver.Fleet
		next     int64
	)
	for id, weight := range weights {
		fleet = s.beat(driver.Beat{ID: id, Weight: weight, TTL: time.Hour})
		assert.False(s, fleet.Joined, id)
		byOffset[fleet.Offset] = weight
	}
	for _, offset := range slices.Sorted(maps.Keys(byOffset)) {
		assert.Equal(s, next, offset)
		next += int64(byOffset[offset])
	}
	assert.Equal(s, next, fleet.Weight)
	assert.Equal(s, len(weights), fleet.Size)
}

func roster(s suite) {
	const odd = "{é}/ b?"
	assert.Empty(s, s.instances())
	report := bytes.Repeat([]byte{0, 0xff}, driver.MaxReport/2)
	assert.Equal(s, driver.Fleet{Size: 1, Weight: 3, Joined: true}, s.beat(driver.Beat{ID: odd, Weight: 3, TTL: time.Hour}))
	s.beat(driver.Beat{ID: "c", Weight: 5, TTL: time.Hour})
	s.beat(driver.Beat{ID: "a", Weight: 1, TTL: time.Hour, Report: report})

	list := s.instances()
	require.Len(s, list, 3)
	for i, id := range []string{"a", "c", odd} {
		assert.Equal(s, id, list[i].ID)
		assert.Equal(s, []int{1, 5, 3}[i], list[i].Weight)
		assert.WithinDuration(s, time.Now(), list[i].LastSeen, time.Minute)
	}
	assert.True(s, bytes.Equal(report, list[0].Report))
	s.tiles(map[string]int{"a": 1, "c": 5, odd: 3})
	assert.Empty(s, s.instances()[0].Report, "a beat replaces the report")

	s.beat(driver.Beat{ID: "c", Weight: 2, TTL: time.Hour})
	s.tiles(map[string]int{"a": 1, "c": 2, odd: 3})
	for range 2 {
		require.NoError(s, s.store.Leave(s.Context(), odd))
		assert.Len(s, s.instances(), 2)
		s.tiles(map[string]int{"a": 1, "c": 2})
	}
}

func rosterExpires(s suite) {
	stays := driver.Beat{ID: "stays", Weight: 2, TTL: time.Hour}
	dies := driver.Beat{ID: "dies", Weight: 7, TTL: 20 * time.Millisecond}
	s.beat(dies)
	s.beat(stays)
	s.until("it leaves the fleet", func() bool { return s.beat(stays).Size == 1 })
	s.tiles(map[string]int{"stays": 2})
	assert.True(s, s.beat(dies).Joined)
	s.until("it leaves the list", func() bool { return len(s.instances()) == 1 })
}

func invalidBeats(s suite) {
	for i, b := range []driver.Beat{
		{Weight: 1, TTL: time.Hour},
		{ID: "a", TTL: time.Hour},
		{ID: "a", Weight: 1},
		{ID: "a", Weight: 1, TTL: time.Hour, Report: make([]byte, driver.MaxReport+1)},
	} {
		_, err := s.store.Heartbeat(s.Context(), b)
		assert.ErrorIs(s, err, cluster.ErrInvalid, i)
	}
	assert.Empty(s, s.instances())
}
