package main

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// workload is a route of the server under test.
type workload struct {
	path string
	// clients is how many closed-loop clients, for each processor, fill it.
	clients int
	// rate stands for the capacity of a route that has none.
	rate float64
	// unsteady marks work that is bound by memory, whose speed on a shared
	// machine moves by a third within seconds.
	unsteady bool
}

var (
	cpu2ms    = workload{path: "/cpu?for=2ms", clients: 4}
	cpu200us  = workload{path: "/cpu?for=200us", clients: 8}
	cpu50ms   = workload{path: "/cpu?for=50ms", clients: 2}
	cpuSleep  = workload{path: "/cpu?for=2ms&then=10ms", clients: 16}
	sleepCPU  = workload{path: "/cpu?for=2ms&first=10ms", clients: 16}
	pool      = workload{path: "/pool", clients: 20}
	allocates = workload{path: "/allocate", clients: 4, unsteady: true}
	mixed     = workload{path: "/mixed", rate: 1000}
)

func sleeps(d string) workload { return workload{path: "/sleep?then=" + d, rate: 1000} }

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
	const rounds = 1 << 20
	best := time.Hour
	for range 50 {
		start := time.Now()
		spin(rounds)
		best = min(best, time.Since(start))
	}
	return int(rounds * time.Millisecond / best)
}

func routes(roundsPerMs int) *http.ServeMux {
	param := func(r *http.Request, name string) time.Duration {
		d, _ := time.ParseDuration(r.FormValue(name))
		return d
	}
	work := func(_ http.ResponseWriter, r *http.Request) {
		time.Sleep(param(r, "first"))
		spin(int(param(r, "for") * time.Duration(roundsPerMs) / time.Millisecond))
		time.Sleep(param(r, "then"))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/cpu", work)
	mux.HandleFunc("/sleep", work)
	slots := make(chan struct{}, 10)
	mux.HandleFunc("/pool", func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			time.Sleep(10 * time.Millisecond)
			<-slots
		case <-r.Context().Done():
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	})
	mux.HandleFunc("/mixed", func(http.ResponseWriter, *http.Request) {
		if rand.N(5) == 0 {
			time.Sleep(199 * time.Millisecond)
		}
		time.Sleep(time.Millisecond)
	})
	mux.HandleFunc("/allocate", func(http.ResponseWriter, *http.Request) {
		// One call in ten costs ten times as much.
		n := 2000 + rand.N(4000)
		if rand.N(10) == 0 {
			n *= 10
		}
		index := map[string][]byte{}
		for i := range n {
			index[strconv.Itoa(i)] = make([]byte, 128)
		}
		sink.Store(uint64(len(index)))
	})
	return mux
}
