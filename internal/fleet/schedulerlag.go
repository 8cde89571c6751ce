package fleet

import (
	"runtime"
	"time"
)

const (
	// Below this, a wait for a CPU explains no lateness.
	leastLag = int64(time.Millisecond)
	// Nor does it below this fraction of the timeout.
	lagFraction = 20
	// A round trip waits for a CPU this many times, at most.
	lagsInATrip = 4
)

// grace returns how much of a reply's lateness can be this process's own. With
// its CPUs saturated, a reply lies in the socket while the goroutine that reads it
// waits in the run queue, and taking that for an outage would make an exact limit
// inexact. Overdue is how late the caller's own timer was.
func (n *Node) grace(overdue int64) int64 {
	began := n.Now()
	runtime.Gosched() // to the back of the run queue
	lag := max(overdue, n.Now()-began)
	if lag < max(leastLag, int64(n.Timeout)/lagFraction) {
		return 0
	}
	n.noteLag()
	return min(lagsInATrip*lag, n.mostGrace())
}

func (n *Node) mostGrace() int64 { return (backgroundTimeouts - 1) * int64(n.Timeout) }

// noteLag notes that calls are late through no fault of the store.
func (n *Node) noteLag() { n.laggingUntil.Store(n.Now() + n.mostGrace()) }

func (n *Node) lagging() bool { return n.Now() < n.laggingUntil.Load() }
