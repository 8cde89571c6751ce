package weir_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir"
)

func served(ctx context.Context) context.Context { return new(weir.Entry{}.ServerContext(ctx, nil)) }

func TestACallThatGivesUpStopsNoCallBesideIt(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		request := served(t.Context())
		var beside sync.WaitGroup
		beside.Go(func() { _, _ = s.script(request, alwaysDown()) })
		attempts := 0
		_, err := weir.Do(request, s.Guard, "slow", func(context.Context) (int, error) {
			attempts++
			beside.Wait()
			if attempts < 3 {
				return 0, errDown
			}
			return 0, nil
		})
		assert.NoError(t, err)
		assert.True(t, weir.GaveUp(request))
	}, weir.Retry("*"))
}

func TestACallThatGivesUpStopsThoseAroundIt(t *testing.T) {
	for name, c := range map[string]struct {
		ctx    context.Context
		passes int
	}{"under a request": {served(t.Context()), 1}, "under none": {t.Context(), 2}} {
		guarded(t, func(t *testing.T, s subject) {
			passes := 0
			_, err := weir.Do(context.WithoutCancel(c.ctx), s.Guard, "outer", func(ctx context.Context) (int, error) {
				passes++
				starts, err := s.script(ctx, alwaysDown())
				assert.Len(t, starts, 3, name)
				return 0, err
			})
			assert.Same(t, errDown, err, name)
			assert.Equal(t, c.passes, passes, name)
		}, weir.Retry("*"))
	}
}

func TestACallThatGivesUpAfterItsAttemptStopsNoLaterOne(t *testing.T) {
	guarded(t, func(t *testing.T, s subject) {
		var straggler sync.WaitGroup
		attempts := 0
		_, _ = weir.Do(served(t.Context()), s.Guard, "outer", func(ctx context.Context) (int, error) {
			attempts++
			if attempts == 1 {
				straggler.Go(func() {
					time.Sleep(time.Second)
					_, _ = s.script(ctx, alwaysDown())
				})
			} else {
				straggler.Wait()
			}
			return 0, errDown
		})
		assert.Equal(t, 3, attempts)
	}, weir.Retry("*"))
}
