package redisstore

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/internal/calendar"
)

// periods is the calendar periods of one batch. The caller works them out from what it
// expects Redis's clock to read. If that is in other periods, the script changes nothing,
// and answers with its clock. So an instance's own clock never decides a period.
type periods struct {
	at int64
	// shared is the time that is in all of them.
	shared  calendar.Period
	byLimit map[calendarName]calendar.Period
}

type calendarName struct{ unit, zone string }

func periodsAt(at int64) periods {
	return periods{at: at, shared: calendar.Period{Start: math.MinInt64, End: math.MaxInt64}}
}

func (p *periods) of(l *driver.Limit) calendar.Period {
	name := calendarName{string(l.Period), l.TimeZone}
	period, known := p.byLimit[name]
	if known {
		return period
	}
	if p.byLimit == nil {
		p.byLimit = map[calendarName]calendar.Period{}
	}
	period = calendar.New(name.unit, name.zone).PeriodAt(p.at)
	p.byLimit[name] = period
	p.shared = calendar.Period{Start: max(p.shared.Start, period.Start), End: min(p.shared.End, period.End)}
	return period
}

// clockTries allows for a period that ends between two tries.
const clockTries = 3

// runBatches runs each batch as one script, and fills in its results or its error.
func (s *Store) runBatches(ctx context.Context, batches ...*batch) {
	for try := 0; try < clockTries && len(batches) > 0; try++ {
		evals := make([]*eval, len(batches))
		for i, b := range batches {
			evals[i] = s.encode(b)
		}
		s.run(ctx, evals...)
		var again []*batch
		for i, b := range batches {
			b.err = b.decode(evals[i].cmd)
			if clock, ok := errors.AsType[otherPeriod](b.err); ok {
				s.skew.Store(int64(clock) - s.now().UnixNano())
				again = append(again, b)
			}
		}
		batches = again
	}
}

// otherPeriod is the reading of a clock that is not in a batch's periods.
type otherPeriod int64

func (p otherPeriod) Error() string {
	return "Redis's clock keeps moving between calendar periods, and last read " + time.Unix(0, int64(p)).UTC().Format(time.RFC3339)
}
