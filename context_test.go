package weir_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir"
)

func TestAFailureThatAClientCausedIsIgnored(t *testing.T) {
	theirs := context.Context.Deadline
	for name, c := range map[string]struct {
		clientDeadline func(context.Context) (time.Time, bool)
		hangUp, detach bool
		ownTimeout     time.Duration
		failed         int
	}{
		"the client's deadline":       {clientDeadline: theirs, ownTimeout: time.Minute},
		"the client hangs up":         {hangUp: true, ownTimeout: time.Minute},
		"the server's deadline":       {ownTimeout: time.Minute, failed: 1},
		"the call's own, sooner":      {clientDeadline: theirs, ownTimeout: time.Millisecond, failed: 1},
		"a call that outlives theirs": {clientDeadline: theirs, hangUp: true, detach: true, ownTimeout: time.Minute, failed: 1},
	} {
		t.Run(name, func(t *testing.T) {
			guarded(t, func(t *testing.T, s subject) {
				inbound, hangUp := context.WithTimeout(t.Context(), time.Second)
				defer hangUp()
				if c.hangUp {
					time.AfterFunc(time.Millisecond, hangUp)
				}
				ctx := context.Context(new(weir.Entry{}.ServerContext(inbound, c.clientDeadline)))
				if c.detach {
					ctx = context.WithoutCancel(ctx)
				}
				ctx, cancel := context.WithTimeout(ctx, c.ownTimeout)
				defer cancel()
				_, _ = weir.Do(ctx, s.Guard, "db", func(ctx context.Context) (int, error) {
					<-ctx.Done()
					return 0, errDown // as a driver words it
				})
				db := s.Snapshot().Resource("db")
				assert.EqualValues(t, c.failed, db.Failed)
				assert.EqualValues(t, 1-c.failed, db.Ignored)
			}, weir.Breaker("db").ErrorCount(1))
		})
	}
}

// passed has a deadline that has come, and a timer that has yet to run.
type passed struct{ context.Context }

func (passed) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestAClientsDeadlineIsIgnoredAfterACancelOfTheCallersOwn(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		ctx, cancel := context.WithCancel(new(weir.Entry{}.ServerContext(passed{t.Context()}, context.Context.Deadline)))
		defer cancel()
		_, _ = weir.Do(ctx, s.Guard, "db", func(context.Context) (int, error) {
			cancel() // as an errgroup does, when a socket has timed out
			return 0, errDown
		})
		assert.Zero(t, s.Snapshot().Resource("db").Failed)
	}, weir.Breaker("db").ErrorCount(1))
}

func TestEntryFromInsideDoIsTheCallAroundItUnderAnyLoad(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		outer := s.hold("request")
		ctx := weir.ContextWithParams(outer.Context(t.Context()), weir.AtPriority(weir.Critical))
		var flood sync.WaitGroup
		defer flood.Wait()
		flood.Go(func() { floodPool(s) })
		contexts := map[bool]int{}
		for range 10 {
			_, err := weir.Do(ctx, s.Guard, "pool", func(inner context.Context) (int, error) {
				contexts[inner == ctx]++
				assert.Equal(t, outer, weir.EntryFrom(inner))
				return 0, nil
			})
			assert.NoError(t, err)
			time.Sleep(90 * time.Millisecond)
		}
		assert.Len(t, contexts, 2, "Do makes a context of its own under load, and only then")
	}, weir.Adaptive("pool"))
}
