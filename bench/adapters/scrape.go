package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/weirprom"
)

func scrapeCost() {
	const resources = 1000
	guard := measure.Must(weir.New(weir.WithRules(fourRules().rules...)))
	defer guard.Close()
	call := func(resource string) {
		measure.Must(guard.Entry(context.Background(), resource, weir.Param("ip", "10.0.0.1"))).End(weir.Success)
	}
	for i := range resources {
		call(fmt.Sprintf("GET /api/v1/things%d/{id}", i))
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(weirprom.NewCollector(guard))
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	page := httptest.NewRecorder()
	handler.ServeHTTP(page, request)
	if n := strings.Count(page.Body.String(), "\nweir_calls_in_flight{"); n != resources {
		log.Fatalf("the scrape holds %d resources, want %d", n, resources)
	}

	milliseconds := func(f func()) float64 {
		times := make([]float64, 15)
		for i := range times {
			start := time.Now()
			f()
			times[i] = time.Since(start).Seconds() * 1000
		}
		return measure.Median(times)
	}
	scrape := func() { handler.ServeHTTP(discard{}, request) }
	fmt.Printf("  %d resources, %d lines: snapshot %.1f ms, gather %.1f ms, whole scrape %.1f ms (target 50 ms)\n",
		resources, strings.Count(page.Body.String(), "\n"),
		milliseconds(func() { guard.Snapshot() }), milliseconds(func() { measure.Must(registry.Gather()) }), milliseconds(scrape))
	zipped := request.Clone(request.Context())
	zipped.Header.Set("Accept-Encoding", "gzip")
	fmt.Printf("  with gzip, as Prometheus asks: %.1f ms\n", milliseconds(func() { handler.ServeHTTP(discard{}, zipped) }))

	// A call that a scrape blocked would show in the tail.
	tail := func(name string, meanwhile func()) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		var wg sync.WaitGroup
		wg.Go(func() {
			for ctx.Err() == nil {
				meanwhile()
			}
		})
		var times []time.Duration
		for ctx.Err() == nil {
			time.Sleep(50 * time.Microsecond)
			start := time.Now()
			call("GET /api/v1/things7/{id}")
			times = append(times, time.Since(start))
		}
		wg.Wait()
		slices.Sort(times)
		fmt.Printf("  a call %-24s median %v, p99 %v, longest %v\n", name, times[len(times)/2], times[len(times)*99/100], times[len(times)-1])
	}
	tail("with no scrape:", func() { time.Sleep(10 * time.Millisecond) })
	tail("while scrapes never stop:", scrape)
}
