// Package shed is the engine of adaptive rules: it finds what is full in a process,
// how much may go through that, and who goes. Its callers supply the time.
//
// # Parts
//
// A [Shedder] is the controller, and a [Gate] is one resource's way into it. While
// nothing is full, a gate only counts and times its calls. There is no timer: every
// few milliseconds the call that finds a tick due runs the controllers.
//
// How much may go is decided for each bottleneck:
//
//   - The CPU (runqueue*.go). A probe goroutine times the scheduler's run queue. Once
//     that stands, calls that have waited too long are refused, as in CoDel, and a
//     proportional-integral loop sets a rate, as in PIE. MaxCPU sets a rate too
//     (ceiling.go). The pacer, a token bucket, enforces the lower.
//   - A dependency. A latency ramp shows a queue (ramp.go, signs.go). One concurrency
//     limit then holds it short: throughput times latency, as in BBR (dependency.go,
//     limit.go). Probes check the baselines that this rests on (probe.go, baseline.go).
//     Which resources share the limit follows from whose delays move together, as in
//     RFC 8382 (grouping.go, membership.go, evidence.go, cluster.go), and where that
//     cannot tell, from a trial apart (split.go, merge.go).
//   - Dependencies that answer nothing (stall.go), and memory (memory.go). Each is a
//     concurrency limit too. All such limits are enforced by slots.
//
// Who goes is decided apart from that, by one arbiter for each bottleneck (fair.go,
// flows.go). It gives each call a standing, from its priority and from how its flow's
// demand compares with the max-min fair share, as in approximate fair dropping. Slots
// and the pacer leave more room to a call the higher it stands.
//
// Averages are EWMAs, and steps are sized by Little's law.
//
// # Invariants
//
//   - No call waits here. It is admitted or refused at once.
//   - A calm call allocates nothing, and takes no lock that another resource's calls take,
//     unless it runs a tick or is its resource's first in a while.
//   - A resource is under at most one dependency's limit, and every limit goes soon
//     after its last refusal.
//   - Every limit lets a scout through now and then, so none stays shut for good.
//   - Only the holder of Shedder.mu touches a resource, a dependency or a controller. It
//     takes any other lock after that one.
//   - Memory grows with the resources in use, and never with the number of tenants.
//
// Times in float64 are seconds, and instants in int64 are nanoseconds.
package shed
