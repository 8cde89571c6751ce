package fleet

import (
	"runtime"
	"time"
)

const (
	// Below this, a wait for a CPU explains no lateness.
	leastLag = int64(time.Millisecond)
	// A round trip waits for a CPU this many times, at most.
	lagsInATrip = 4
)

// grace returns how much of a reply's lateness can be this process's own. With
// its CPUs saturated, a reply lies in the socket while the goroutine that reads it
// stands in line, and taking that for an outage would make an exact limit
// inexact. Overdue is how late the caller's own timer was.
func (n *Node) grace(overdue int64) int64 {
	began := n.Now()
	runtime.Gosched() // to the back of the same line
	lag := max(overdue, n.Now()-began)
	if lag < max(leastLag, int64(n.Timeout)/20) {
		return 0
	}
	n.strain()
	return min(lagsInATrip*lag, n.mostGrace())
}

func (n *Node) mostGrace() int64 { return (backgroundTimeouts - 1) * int64(n.Timeout) }

// strain notes that calls are late through no fault of the store.
func (n *Node) strain() { n.strainedUntil.Store(n.Now() + n.mostGrace()) }

func (n *Node) strained() bool { return n.Now() < n.strainedUntil.Load() }
