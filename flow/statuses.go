package flow

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/words"
)

// The statuses that can end an HTTP request.
const (
	lowestStatus  = 200
	highestStatus = 599
)

func (s Spec) checkStatuses(f *field.Faults) {
	const name = "count_statuses"
	switch {
	case s.CountStatuses == nil:
		return
	case s.Algorithm == Concurrency:
		f.Add(name, "is set, want it only with a rate: a slot is given back whatever the answer")
	case len(s.CountStatuses) == 0:
		f.Add(name, "is empty, want at least one status: the rule would count nothing")
	}
	for i, status := range s.CountStatuses {
		switch {
		case status < lowestStatus || status > highestStatus:
			f.Add(name, fmt.Sprintf("has %d, want an HTTP status from %d to %d, for gRPC too", status, lowestStatus, highestStatus))
			return
		case slices.Contains(s.CountStatuses[:i], status):
			f.Add(name, fmt.Sprintf("has %d twice, want each status once", status))
			return
		}
	}
}

func (s Spec) describeStatuses() string {
	names := make([]string, len(s.CountStatuses))
	for i, status := range s.CountStatuses {
		names[i] = strconv.Itoa(status)
	}
	return words.Some(names)
}
