package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/go-kratos/aegis/ratelimit"
	"github.com/go-kratos/aegis/ratelimit/bbr"
	"github.com/zeromicro/go-zero/core/load"
	"golang.org/x/sync/semaphore"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

// The guards.
const (
	weirGuard = "weir"
	noGuard   = "none"
	aegis     = "aegis"
	goZero    = "go-zero"
	failsafe  = "failsafe-go"
	// handSet is the row's own concurrency limit. "limit=20" tries another.
	handSet = "limit"
)

// parseGuard checks a guard's name, and splits off the number in "limit=20".
func parseGuard(text string) (name string, limit int, err error) {
	switch text {
	case weirGuard, noGuard, aegis, goZero, failsafe, handSet:
		return text, 0, nil
	}
	number, isLimit := strings.CutPrefix(text, handSet+"=")
	limit, err = strconv.Atoi(number)
	if !isLimit || err != nil || limit < 1 {
		return "", 0, fmt.Errorf("guard %q: want weir, none, aegis, go-zero, failsafe-go, limit, or limit=N with N above 0", text)
	}
	return handSet, limit, nil
}

// guarded puts a guard, with its default settings, in front of a handler that
// serves the routes of mux.
func guarded(spec serverSpec, mux *http.ServeMux, next http.Handler) (http.Handler, error) {
	switch spec.Guard {
	case weirGuard:
		return behindWeir(spec, mux, next)
	case aegis:
		limiter := bbr.NewLimiter()
		return admitting(next, func(*http.Request) (func(), bool) {
			done, err := limiter.Allow()
			return func() { done(ratelimit.DoneInfo{}) }, err == nil
		}), nil
	case goZero:
		shedder := load.NewAdaptiveShedder()
		return admitting(next, func(*http.Request) (func(), bool) {
			promise, err := shedder.Allow()
			return func() { promise.Pass() }, err == nil
		}), nil
	case failsafe:
		limiter := adaptivelimiter.NewBuilder[struct{}]().Build()
		return admitting(next, func(*http.Request) (func(), bool) {
			permit, ok := limiter.TryAcquirePermit()
			return func() { permit.Record() }, ok
		}), nil
	case handSet:
		for _, prefix := range spec.Limited {
			next = behindLimit(prefix, spec.Limit, next)
		}
	}
	return next, nil
}

func behindWeir(spec serverSpec, mux *http.ServeMux, next http.Handler) (http.Handler, error) {
	rule := weir.Adaptive("*")
	if spec.MaxCPU > 0 {
		rule = rule.MaxCPU(spec.MaxCPU)
	}
	if spec.FairBy != "" {
		rule = rule.FairBy(spec.FairBy)
	}
	guard, err := weir.New(weir.WithRules(rule))
	if err != nil {
		return nil, err
	}
	return weirhttp.Middleware(guard, weirhttp.WithMux(mux), weirhttp.WithPriority(priority))(next), nil
}

func priority(r *http.Request) weir.Priority {
	switch r.Header.Get("X-Priority") {
	case "critical":
		return weir.Critical
	case "low":
		return weir.Low
	}
	return weir.Normal
}

// behindLimit is what an operator who knows the bottleneck would write: a limit
// on the paths that lead to it, which Critical calls skip.
func behindLimit(prefix string, limit int, next http.Handler) http.Handler {
	slots := semaphore.NewWeighted(int64(limit))
	return admitting(next, func(r *http.Request) (func(), bool) {
		if !strings.HasPrefix(r.URL.Path, prefix) || priority(r) == weir.Critical {
			return func() {}, true
		}
		return func() { slots.Release(1) }, slots.TryAcquire(1)
	})
}

func admitting(next http.Handler, admit func(*http.Request) (done func(), ok bool)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		done, ok := admit(r)
		if !ok {
			http.Error(w, "overloaded", http.StatusServiceUnavailable)
			return
		}
		defer done()
		next.ServeHTTP(w, r)
	})
}
