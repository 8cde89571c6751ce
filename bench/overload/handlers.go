package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// sink keeps the compiler from removing work.
var sink atomic.Uint64

// spin does a fixed amount of work. Spinning until a time would get cheaper
// as the server got busier.
func spin(rounds int) {
	x := uint64(rounds) | 1
	for range rounds {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	sink.Store(x)
}

// calibrate returns the rounds of spin in a millisecond.
func calibrate() int {
	const rounds, trials = 1 << 20, 50
	best := time.Hour
	for range trials {
		start := time.Now()
		spin(rounds)
		best = min(best, time.Since(start))
	}
	return int(rounds * time.Millisecond / best)
}

const (
	// The slots of the two pools. The database has as many connections as the first.
	mainSlots, sideSlots = 10, 5
	// maxRoutes is how many routes lead to each dependency.
	maxRoutes = 200

	// memoryLimit is the GOMEMLIMIT of the scenarios that have one.
	memoryLimit = 256 << 20
	// heldBytes is what a call to /hold keeps for a second.
	heldBytes = 8 << 20
	// The cache grows by an entry for each call, until it fills 95% of the limit.
	cacheEntryBytes = 64 << 10
	cacheEntries    = memoryLimit * 95 / 100 / cacheEntryBytes
)

// service is the application under test. A request's query says how long its
// steps take.
type service struct {
	roundsPerMs int
	db          *sql.DB
	// stalled is locked while the dependency behind the pools and /sleep hangs.
	stalled sync.RWMutex

	cache     [cacheEntries]atomic.Pointer[[]byte]
	cacheNext atomic.Uint64
}

func (s *service) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/cpu", s.work)
	mux.HandleFunc("/cheap", s.work)
	mux.HandleFunc("/poll", s.work)
	mux.HandleFunc("/sleep", func(w http.ResponseWriter, r *http.Request) {
		s.awaitDependency()
		s.work(w, r)
	})
	mainPool, sidePool := s.pool(mainSlots), s.pool(sideSlots)
	for name, handler := range map[string]http.HandlerFunc{
		"main": answering(mainPool), "side": answering(sidePool), "both": answering(mainPool, sidePool), "sql": s.query, "remote": s.work,
	} {
		for i := range maxRoutes {
			mux.Handle(fmt.Sprintf("/%s/%d", name, i), handler)
		}
	}
	mux.HandleFunc("/mixed", mixedLatency)
	mux.HandleFunc("/allocate", allocate)
	mux.HandleFunc("/hold", holdMemory)
	mux.HandleFunc("/cache", s.fillCache)
	mux.HandleFunc("/upload", func(w http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	return mux
}

// duration reads a step from the query. One that is absent takes no time.
func duration(r *http.Request, name string) time.Duration {
	d, _ := time.ParseDuration(r.FormValue(name))
	return d
}

// stall hangs the dependency for a while.
func (s *service) stall(d time.Duration) {
	s.stalled.Lock()
	time.AfterFunc(d, s.stalled.Unlock)
}

func (s *service) awaitDependency() {
	s.stalled.RLock()
	defer s.stalled.RUnlock()
}

func (s *service) work(_ http.ResponseWriter, r *http.Request) {
	time.Sleep(duration(r, "first"))
	spin(int(duration(r, "for") * time.Duration(s.roundsPerMs) / time.Millisecond))
	time.Sleep(duration(r, "then"))
}

// dependency serves one call, which takes a time once its turn has come.
type dependency func(ctx context.Context, hold time.Duration) error

// pool serves calls in order of arrival.
func (s *service) pool(size int) dependency {
	slots := make(chan struct{}, size)
	return func(ctx context.Context, hold time.Duration) error {
		select {
		case slots <- struct{}{}:
			s.awaitDependency()
			time.Sleep(hold)
			<-slots
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// answering calls its dependencies at once, unless the request is a cache hit. A
// call ends when its client hangs up, unless it is detached.
func answering(first dependency, others ...dependency) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, hold := r.Context(), duration(r, "hold")
		if r.Form.Has("hit") {
			return
		}
		if r.Form.Has("detached") {
			ctx = context.WithoutCancel(ctx)
		}
		var calls errgroup.Group
		for _, call := range others {
			calls.Go(func() error { return call(ctx, hold) })
		}
		err := errors.Join(first(ctx, hold), calls.Wait())
		if err != nil {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}
}

func (s *service) query(w http.ResponseWriter, r *http.Request) {
	_, err := s.db.ExecContext(r.Context(), "SELECT pg_sleep($1)", duration(r, "hold").Seconds())
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

// mixedLatency takes 1 ms, or for one call in five 200 ms.
func mixedLatency(http.ResponseWriter, *http.Request) {
	if rand.N(5) == 0 {
		time.Sleep(199 * time.Millisecond)
	}
	time.Sleep(time.Millisecond)
}

// allocate builds a map. One call in ten costs ten times as much.
func allocate(http.ResponseWriter, *http.Request) {
	n := 2000 + rand.N(4000)
	if rand.N(10) == 0 {
		n *= 10
	}
	index := map[string][]byte{}
	for i := range n {
		index[strconv.Itoa(i)] = make([]byte, 128)
	}
	sink.Store(uint64(len(index)))
}

func holdMemory(http.ResponseWriter, *http.Request) {
	held := resident(heldBytes)
	time.Sleep(time.Second)
	runtime.KeepAlive(held)
}

// fillCache adds an entry, in place of the oldest once the cache is full.
func (s *service) fillCache(w http.ResponseWriter, r *http.Request) {
	s.work(w, r)
	entry := resident(cacheEntryBytes)
	s.cache[s.cacheNext.Add(1)%cacheEntries].Store(&entry)
}

// resident returns memory of which every page has been written.
func resident(size int) []byte {
	data := make([]byte, size)
	for i := 0; i < size; i += os.Getpagesize() {
		data[i] = 1
	}
	return data
}
