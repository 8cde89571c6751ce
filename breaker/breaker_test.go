package breaker_test

import (
	"fmt"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/breaker"
	"github.com/weir-go/weir/rule"
)

func Example() {
	b, err := breaker.New(breaker.Rule{ConsecutiveErrors: new(2)},
		breaker.WithChangeFunc(func(from, to breaker.State) { fmt.Println(from, "to", to) }))
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		ticket, err := b.Admit()
		fmt.Println("admitted:", err == nil)
		ticket.Done(rule.Failure)
	}
	// Output:
	// admitted: true
	// admitted: true
	// closed to open
	// admitted: false
}

func TestBreakerTimesItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := breaker.Rule{SlowRatio: new(1.0), SlowerThan: new(time.Second), MinCalls: new(2)}
		b, err := breaker.New(r)
		require.NoError(t, err)
		ticket, err := b.Admit()
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		ticket.Done(rule.Success)
		ticket.Done(rule.Success)
		require.Equal(t, breaker.Status{State: breaker.Closed, Calls: 1, Slow: 1}, b.Status())

		r.MinCalls, r.SlowRatio = new(1), new(0.5)
		require.NoError(t, b.Update(r))
		ticket, _ = b.Admit()
		ticket.Done(rule.Success)
		_, err = b.Admit()
		assert.Equal(t, &breaker.OpenError{RetryAfter: breaker.DefaultOpenFor}, err)

		b.Force(breaker.ForcedOpen)
		_, err = b.Admit()
		require.EqualError(t, err, "breaker: forced open")
		assert.ErrorAs(t, b.Update(breaker.Rule{}), new(rule.Faults))
	})
}
