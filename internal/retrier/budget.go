package retrier

import (
	"sync"
	"time"

	"github.com/weir-go/weir/internal/stats"
)

const (
	// A budget starts with its reserve, which also comes back by itself, so that a
	// resource with few calls can still retry.
	reserve      = 10
	reserveEvery = 2 * time.Second
	// maxTokens bounds the retries that a sudden outage gets.
	maxTokens = 100
)

// Budget holds the retries that a resource may make. It reads the resource's count
// of successes only when asked, so a call that succeeds costs it nothing. The zero
// value is ready, and it is safe for concurrent use.
type Budget struct {
	mu        sync.Mutex
	tokens    float64
	successes *stats.Counter
	counted   uint64
	updated   int64
}

// Take spends one retry, and reports false if there is none. share is what a success earns.
func (b *Budget) Take(share float64, successes *stats.Counter, now int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tokens < reserve && now > b.updated {
		b.tokens = min(reserve, b.tokens+float64(now-b.updated)/float64(reserveEvery))
	}
	b.updated = max(b.updated, now)
	if b.successes != nil && b.successes != successes { // the resource was evicted, and counts afresh
		b.counted = 0
	}
	b.successes = successes
	if total := successes.Load(); total > b.counted {
		b.tokens, b.counted = min(maxTokens, b.tokens+share*float64(total-b.counted)), total
	}
	if b.tokens < 1 {
		return false
	}
	b.tokens--
	return true
}

// GiveBack returns a retry that another rule refused.
func (b *Budget) GiveBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tokens++
}

// Discount keeps one success from earning anything: a "too many requests" shows that the
// dependency is well, but is no reason to send it more.
func (b *Budget) Discount() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counted++
}
