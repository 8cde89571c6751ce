// Package adaptive sheds the calls that a process cannot answer in time, with
// no limit to configure.
//
// Overload takes two forms in a Go service. When the CPU runs out, requests
// queue in the netpoller and the scheduler before any handler sees them, so a
// [Shedder] times a probe through those queues and paces the whole process.
// When a dependency runs out, the CPU idles while calls pile up, so the Shedder
// finds which resources wait for it, and gives them one concurrency limit. It also
// caps the calls that pile up behind a hang, or that fill memory. Each resource's
// calls go through a [Gate].
//
// Calls drive all measurement, so an idle Shedder does no work. Most programs
// use this package through weir.Adaptive.
package adaptive
