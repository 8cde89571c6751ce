package main

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	_ "github.com/lib/pq" // the driver of the /sql routes

	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/bench/loadgen"
	"github.com/weir-go/weir/internal/process"
)

// command is what the parent writes to a server's input. The answer is a [usage].
type command struct {
	// Stall, if set, hangs the dependency for this long.
	Stall time.Duration
}

// usage is what a server has used since it started.
type usage struct {
	CPUTime time.Duration
	// PeakInFlight counts the calls that the guard has let in.
	PeakInFlight int64
	// PeakMemory is in bytes, as GOMEMLIMIT counts them. It is 0 with no limit.
	PeakMemory int64
}

// serve is the server under test. It runs as a [child].
func serve(arg string) error {
	var spec serverSpec
	if err := json.Unmarshal([]byte(arg), &spec); err != nil {
		return err
	}
	app := &service{roundsPerMs: spec.RoundsPerMs}
	mux, err := handlers(spec, app)
	if err != nil {
		return err
	}
	var inFlight, memory peak
	handler, err := guarded(spec, mux, counted(mux, &inFlight))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	for range spec.Hogs {
		go func() {
			for {
				spin(spec.RoundsPerMs)
			}
		}()
	}
	if spec.MemoryLimit > 0 {
		go watchMemory(&memory)
	}
	loadgen.ReserveDescriptors()
	fmt.Println(listener.Addr())
	go func() { measure.Check(http.Serve(listener, handler)) }()

	commands, cpu := json.NewDecoder(os.Stdin), process.NewCPUMeter(0)
	for {
		var cmd command
		err := commands.Decode(&cmd)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if cmd.Stall > 0 {
			app.stall(cmd.Stall)
		}
		used, _ := cpu.CPU()
		if err := json.NewEncoder(os.Stdout).Encode(usage{used, inFlight.Load(), memory.Load()}); err != nil {
			return err
		}
	}
}

// handlers returns the service's routes, or a proxy for the upstream.
func handlers(spec serverSpec, app *service) (*http.ServeMux, error) {
	if spec.Upstream != "" {
		return proxy(spec.Upstream)
	}
	db, err := sql.Open("postgres", spec.Database)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(mainSlots)
	db.SetMaxIdleConns(mainSlots)
	app.db = db
	return app.routes(), nil
}

func proxy(upstream string) (*http.ServeMux, error) {
	const idleConns = 1024
	target, err := url.Parse(upstream)
	if err != nil {
		return nil, err
	}
	p := httputil.NewSingleHostReverseProxy(target)
	p.Transport = &http.Transport{MaxIdleConnsPerHost: idleConns, DisableCompression: true}
	// It would log every client that hangs up.
	p.ErrorLog = log.New(io.Discard, "", 0)
	mux := http.NewServeMux()
	mux.Handle("/", p)
	return mux, nil
}

// peak is the highest value that it has been shown.
type peak struct{ atomic.Int64 }

func (p *peak) see(value int64) {
	for old := p.Load(); value > old; old = p.Load() {
		p.CompareAndSwap(old, value)
	}
}

func counted(next http.Handler, most *peak) http.Handler {
	var inFlight atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		most.see(inFlight.Add(1))
		defer inFlight.Add(-1)
		next.ServeHTTP(w, r)
	})
}

func watchMemory(most *peak) {
	const interval = 5 * time.Millisecond
	meter := process.NewMemoryMeter()
	for range time.Tick(interval) {
		most.see(int64(meter.Memory().Used))
	}
}
