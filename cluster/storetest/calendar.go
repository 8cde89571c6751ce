package storetest

import (
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/flow"
)

func calendarQuota(s suite) {
	// Of two zones, at least one is hours away from its new year.
	zone, offset := "+12:00", 12*time.Hour
	if now := time.Now().UTC(); now.Hour() >= 6 && now.Hour() < 18 {
		zone, offset = "UTC", 0
	}
	newYear := time.Date(time.Now().UTC().Add(offset).Year()+1, time.January, 1, 0, 0, 0, 0, time.UTC).Add(-offset)
	take := driver.Op{Verb: driver.Take, Key: "k", Cost: 2, Limit: driver.LimitOf(flow.Spec{Algorithm: flow.Calendar, Limit: 5, Period: flow.Year, TimeZone: zone})}
	results := s.batch(take, take, take)
	assert.Equal(s, 2, admitted(results))
	assert.InDelta(s, time.Until(newYear), results[2].Wait, float64(time.Hour), "a refusal lasts until the period ends")
	assert.Equal(s, newYear.Sub(newYear.AddDate(-1, 0, 0)), results[2].Usage.Per)
	assert.Equal(s, 2, s.do(refund(take, results[0].Ticket)).Usage.Used)
	assert.True(s, s.do(take).OK)
}
