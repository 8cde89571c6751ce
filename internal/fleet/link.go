package fleet

import (
	"slices"
	"time"

	"github.com/weir-go/weir/cluster/driver"
)

// backgroundStep is the round trip for which bulk work gets one more batch in
// flight. It is about what a full batch costs Redis, so that a call never finds
// more than one ahead of it.
const backgroundStep = 4 * time.Millisecond

// link is the way to a store between two outages. Its sessions share no batch, so
// none holds another back. When one fails, the link does.
type link struct {
	// prompt is for calls, and gives the store the timeout.
	prompt *session
	// patient is for calls that a share would decide badly. It gives the store
	// maxSilence, and so outlasts the start of an outage.
	patient *session
	// background is for bulk work: slot renewals and unsynced charges.
	background *session
}

func newLink(n *Node) *link {
	l := new(link)
	l.prompt, l.patient, l.background = newSession(n, l, maxSenders), newSession(n, l, maxSenders), newSession(n, l, maxBackgroundSenders)
	return l
}

// end returns reads of a few keys that were in flight.
func (l *link) end() (suspects []driver.Op) {
	return append(l.endButPatient(), l.patient.end()...)
}

func (l *link) endButPatient() (suspects []driver.Op) {
	return append(l.prompt.end(), l.background.end()...)
}

func (l *link) ended() bool { return l.background.ctx.Err() != nil }

// sendInBackground runs any number of ops, a few batches at a time. It returns a
// result for each, or nil where that failed.
func (l *link) sendInBackground(ops []driver.Op) []*driver.Result {
	n := l.background.node
	window := driver.MaxBatch * min(maxBackgroundSenders, 1+int(n.RoundTrip()/int64(backgroundStep)))
	results := make([]*driver.Result, 0, len(ops))
	for part := range slices.Chunk(ops, window) {
		var sent []pending
		for batch := range slices.Chunk(part, driver.MaxBatch) {
			sent = append(sent, l.background.submit(batch, n.backgroundDeadline()))
		}
		for i := range part {
			results = append(results, sent[i/driver.MaxBatch].at(i%driver.MaxBatch).wait())
		}
	}
	return results
}
