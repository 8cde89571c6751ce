// Package warnings keeps the warnings that a guard has given, each once.
package warnings

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/observe"
)

const (
	// MaxPerCode keeps one mistake, made in many rules, from crowding out the others.
	MaxPerCode = 10
	// Max bounds a list.
	Max     = 100
	maxText = 2048
)

// List holds at most [Max] warnings, one for each code and rule. The zero value is
// empty. It is safe for concurrent use, and a repeated warning takes no lock.
type List struct {
	mu  sync.Mutex
	all atomic.Pointer[[]observe.Warning] // replaced, and never changed
}

func (l *List) load() []observe.Warning {
	if all := l.all.Load(); all != nil {
		return *all
	}
	return nil
}

// All returns a copy of the warnings, oldest first.
func (l *List) All() []observe.Warning { return slices.Clone(l.load()) }

// Wants reports whether Add would take a warning of this code and rule.
func (l *List) Wants(code, rule string) bool {
	all, alike := l.load(), 0
	for i := range all {
		if all[i].Code != code {
			continue
		}
		if all[i].Rule == rule {
			return false
		}
		alike++
	}
	return alike < MaxPerCode && len(all) < Max
}

// Add reports whether the warning is new, and there was room for it.
func (l *List) Add(w observe.Warning) bool {
	if !l.Wants(w.Code, w.Rule) {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.Wants(w.Code, w.Rule) {
		return false
	}
	w.Problem, w.Fix, w.Time = cut(w.Problem), cut(w.Fix), time.Now()
	l.all.Store(new(append(l.All(), w)))
	return true
}

func cut(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "?") }

// Withdraw drops the warnings that no longer hold. They can then be given again.
func (l *List) Withdraw(gone func(observe.Warning) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all.Store(new(slices.DeleteFunc(l.All(), gone)))
}
