// Retrystorm sends requests through three services, each of which retries, to a
// database that is down. With plain retry loops the database gets 27 requests for each
// one. With weir.Retry it gets little more than one.
//
//	go run ./examples/retrystorm
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/weirhttp"
)

const (
	requests = 200
	attempts = 3
)

var services = []string{"inventory", "orders", "storefront"}

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	naive, err := loadOnDatabase(naiveService)
	if err != nil {
		return err
	}
	guarded, err := loadOnDatabase(guardedService)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%d requests reach the database as\n  %5d with retry loops\n  %5d with weir.Retry\n", requests, naive, guarded)
	return err
}

// naiveService is what most code does: it tries three times, whatever went wrong.
func naiveService(next string) (http.Handler, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for range attempts {
			if get(r, http.DefaultClient, next) {
				return
			}
		}
		w.WriteHeader(http.StatusBadGateway)
	}), nil
}

// guardedService has the same three attempts. Its transport keeps them to a budget, and
// its middleware tells the caller when they have been spent.
func guardedService(next string) (http.Handler, error) {
	guard, err := weir.New(weir.WithRules(
		weir.Retry("out:*").Attempts(attempts).Backoff(time.Millisecond, 10*time.Millisecond),
		weir.Timeout("out:*", 5*time.Second),
	))
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: weirhttp.Transport(guard, nil, weirhttp.WithPrefix("out:"))}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if !get(r, client, next) {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	return weirhttp.Middleware(guard)(mux), nil
}

// get calls a service on behalf of a request, and reports whether that went well.
func get(under *http.Request, client *http.Client, url string) bool {
	r, err := http.NewRequestWithContext(under.Context(), http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	resp, err := client.Do(r)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func loadOnDatabase(service func(next string) (http.Handler, error)) (int64, error) {
	var load atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		load.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	for range services {
		handler, err := service(server.URL)
		if err != nil {
			return 0, err
		}
		server = httptest.NewServer(handler)
		defer server.Close()
	}
	for range requests {
		resp, err := http.Get(server.URL)
		if err != nil {
			return 0, err
		}
		resp.Body.Close()
	}
	return load.Load(), nil
}
