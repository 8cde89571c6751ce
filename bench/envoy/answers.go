package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/proto"
)

const (
	requestsPerConfig = 200
	configsAtOnce     = 32
	// No request is sent this close to the end of a minute, where windows end.
	windowMargin = 2 * time.Second
)

// tally counts what the comparison has covered.
type tally struct{ requests, refused, errors, limited, differ atomic.Int64 }

// compareAnswers sends each config's requests to both services, one at a time.
func compareAnswers(original, weir contender, o options) error {
	// An outage, which a busy machine can bring about in 10 ms, is compared elsewhere.
	weir.command = append(slices.Clone(weir.command), "--redis-timeout", patience.String())
	modes := [][]string{
		nil, {"LIMIT_RESPONSE_HEADERS_ENABLED=true"}, {"SHADOW_MODE=true", "CACHE_KEY_PREFIX=p"}, {"STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT=true"},
	}
	var t tally
	for i, env := range modes {
		r := random{rand.New(rand.NewPCG(o.seed, uint64(i))), distinctUnits(time.Now())}
		if err := t.compareUnder(env, r, max(1, o.requests/len(modes)/requestsPerConfig), original, weir); err != nil {
			return err
		}
	}
	fmt.Printf("answers: %d differ of %d requests (%d refused, %d errors, %d descriptors under a limit)\n\n",
		t.differ.Load(), t.requests.Load(), t.refused.Load(), t.errors.Load(), t.limited.Load())
	if t.differ.Load() > 0 {
		return errors.New("some answers differ")
	}
	return nil
}

func (t *tally) compareUnder(env []string, r random, count int, original, weir contender) error {
	var configs []string
	work := make(chan []*rlsv3.RateLimitRequest, count)
	for i := range count {
		d := domain{fmt.Sprint("d", i), r.level(1)}
		requests := make([]*rlsv3.RateLimitRequest, requestsPerConfig)
		for j := range requests {
			requests[j] = r.request(d)
		}
		configs = append(configs, d.yaml())
		work <- requests
	}
	close(work)
	var pair [2]instance
	for i, c := range []contender{original, weir} {
		d, err := deploy(c, 1, configs, env...)
		if err != nil {
			return err
		}
		defer d.stop()
		pair[i] = d.instances[0]
	}
	var callers sync.WaitGroup
	for range configsAtOnce {
		callers.Go(func() {
			for requests := range work {
				for _, request := range requests {
					t.compare(request, pair)
				}
			}
		})
	}
	callers.Wait()
	return nil
}

func (t *tally) compare(request *rlsv3.RateLimitRequest, pair [2]instance) {
	if left := time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)); left < windowMargin {
		time.Sleep(left + windowMargin/10)
	}
	began := time.Now().Unix()
	want, wantErr := pair[0].ask(request, patience)
	got, gotErr := pair[1].ask(request, patience)
	if ticks := time.Now().Unix() - began; ticks > 0 {
		allowTicks(want, got, ticks)
	}
	t.requests.Add(1)
	if wantErr != nil {
		t.errors.Add(1)
	}
	if want.GetOverallCode() == rlsv3.RateLimitResponse_OVER_LIMIT {
		t.refused.Add(1)
	}
	for _, status := range want.GetStatuses() {
		if status.GetCurrentLimit() != nil {
			t.limited.Add(1)
		}
	}
	const shown = 3
	if same := proto.Equal(want, got) && fmt.Sprint(wantErr) == fmt.Sprint(gotErr); !same && t.differ.Add(1) <= shown {
		fmt.Printf("request:  %v\noriginal: %v %v\nweir:     %v %v\n\n", request, want, wantErr, got, gotErr)
	}
}

// allowTicks forgives the times to a reset for the seconds that began between two answers.
func allowTicks(first, second *rlsv3.RateLimitResponse, ticks int64) {
	for i, status := range second.GetStatuses()[:min(len(first.GetStatuses()), len(second.GetStatuses()))] {
		earlier := first.Statuses[i].GetDurationUntilReset()
		if gone := earlier.GetSeconds() - status.GetDurationUntilReset().GetSeconds(); gone > 0 && gone <= ticks {
			status.DurationUntilReset = earlier
		}
	}
	for i, header := range second.GetResponseHeadersToAdd()[:min(len(first.GetResponseHeadersToAdd()), len(second.GetResponseHeadersToAdd()))] {
		if header.GetKey() == "RateLimit-Reset" {
			header.Value = first.ResponseHeadersToAdd[i].GetValue()
		}
	}
}
