package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"
)

// cycle is the length of the story, in seconds.
const cycle = 120

// episode is a span of the cycle, in seconds.
type episode struct{ from, to float64 }

var (
	flashSale    = episode{4, 36}
	paymentsFail = episode{40, 66}
	scraping     = episode{22, 58}
	stampede     = episode{76, 104}
	guessing     = episode{92, 118}
)

// story says what happens when.
type story struct{ began time.Time }

// during rises from 0 to 1 as an episode starts, and falls as it ends.
func (s story) during(e episode) float64 {
	const ramp = 7
	at := math.Mod(time.Since(s.began).Seconds(), cycle)
	return max(0, min(1, (at-e.from)/ramp, (e.to-at)/ramp))
}

// swell drifts around 1, so that no two cycles look alike.
func (s story) swell(period float64) float64 {
	return 1 + 0.25*math.Sin(2*math.Pi*time.Since(s.began).Seconds()/period)
}

// crowd is callers of one route. Those with no address or key draw their own.
type crowd struct {
	method, path string
	rate         float64
	address, key string
}

func (s story) crowds() []crowd {
	const get, post = http.MethodGet, http.MethodPost
	return []crowd{
		{method: get, path: "/products/7", rate: 240*s.swell(310) + 110*s.during(flashSale)},
		{method: get, path: "/cart", rate: 55 * s.swell(170)},
		{method: post, path: "/checkout", rate: 35 + 190*s.during(flashSale)*s.swell(430)},
		{method: get, path: "/search", rate: 60 * s.swell(97)},
		{method: get, path: "/search", rate: 30, key: "partner-key"},
		{method: get, path: "/search", rate: 55 + 110*s.during(scraping)*s.swell(530), key: "scraper-key"},
		{method: get, path: "/recommendations", rate: 45 + 260*s.during(stampede)*s.swell(370)},
		{method: post, path: "/login", rate: 9},
		{method: post, path: "/login", rate: 4 + 45*s.during(guessing), address: "203.0.113.66"},
		{method: get, path: "/admin/orders", rate: 3, address: "10.0.4.17"},
		{method: get, path: "/admin/orders", rate: 2 + 25*s.during(guessing)},
	}
}

// play makes the calls. Each has a deadline, which bounds those in flight.
func (s story) play(ctx context.Context, shop http.Handler) {
	const every = 20 * time.Millisecond
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, c := range s.crowds() {
			for range int(c.rate*every.Seconds() + rand.Float64()) {
				go c.call(ctx, shop)
			}
		}
	}
}

func (c crowd) call(ctx context.Context, shop http.Handler) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	r, _ := http.NewRequestWithContext(ctx, c.method, c.path, nil) // the routes above are valid
	if c.address == "" {
		c.address = fmt.Sprintf("198.51.100.%d", 1+rand.N(200))
	}
	if c.key == "" {
		c.key = fmt.Sprintf("app-%d", int(5*rand.ExpFloat64()))
	}
	r.RemoteAddr = c.address + ":50000"
	r.Header.Set("X-Api-Key", c.key)
	shop.ServeHTTP(unread{http.Header{}}, r)
}

// unread is a response that nobody reads.
type unread struct{ header http.Header }

func (u unread) Header() http.Header       { return u.header }
func (unread) Write(p []byte) (int, error) { return len(p), nil }
func (unread) WriteHeader(int)             {}
