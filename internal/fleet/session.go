package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir-go/weir/cluster/driver"
)

const (
	// While a batch is in flight, calls gather in the next, so no call ever waits
	// for company. A near store does best with one batch at a time, as large as it
	// comes. For one that is far, several cut the wait for a turn.
	maxSenders = 4
	farStore   = int64(750 * time.Microsecond)
	// Bulk work has senders of its own.
	maxBackgroundSenders = 8
	// A reply within this fraction of the timeout is prompt.
	promptFraction = 4
)

// session is one stream of batches on a [link]. When it ends, every
// caller is let go at once, and a sender that the store holds is left behind.
type session struct {
	node   *Node
	link   *link
	ctx    context.Context
	cancel context.CancelFunc
	wake   chan struct{} // has room for each sender

	mu                  sync.Mutex
	batches             []*batch // unfinished, oldest first
	sent                int      // how many of them are in flight
	width               int      // how many may be
	senders, idle       int
	lastSize            int // of the last batch answered, whose callers are likely to fill the next
	ended               bool
	repliedAt, lastTrip int64
	grace, gracedAt     int64 // the most lately
	// One timer serves all calls, and is set about once in each timeout.
	watchdog *time.Timer
	watchAt  int64 // 0 when it is not set
}

type batch struct {
	ops      []driver.Op
	results  []driver.Result // set before done is closed, unless it failed
	deadline int64
	reply
}

// reply tells callers that the store has answered, and when.
type reply struct {
	done chan struct{}
	at   int64 // set before done is closed
}

func newReply() reply { return reply{done: make(chan struct{})} }

func (r *reply) deliver(now int64) {
	r.at = now
	close(r.done)
}

func newSession(n *Node, l *link, senders int) *session {
	s := &session{node: n, link: l, width: senders, wake: make(chan struct{}, senders)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// submit puts up to a batch of ops into one. A nil session sends nothing.
func (s *session) submit(ops []driver.Op, deadline int64) pending {
	if s == nil {
		return pending{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return pending{}
	}
	if n := len(s.batches); n == s.sent || len(s.batches[n-1].ops)+len(ops) > driver.MaxBatch {
		s.batches = append(s.batches, &batch{ops: make([]driver.Op, 0, max(s.lastSize, len(ops))), reply: newReply(), deadline: deadline})
		switch {
		case s.sent >= s.width:
		case s.idle > 0:
			s.idle--
			s.wake <- struct{}{}
		case s.senders < cap(s.wake):
			s.senders++
			go s.run()
		}
	}
	b := s.batches[len(s.batches)-1]
	b.ops = append(b.ops, ops...)
	s.watch(b, deadline)
	return pending{s, b, len(b.ops) - len(ops)}
}

// watch needs the lock.
func (s *session) watch(b *batch, deadline int64) {
	b.deadline = min(b.deadline, deadline)
	s.watchFor(b.deadline)
}

func (s *session) watchFor(at int64) {
	if s.ended || s.watchAt != 0 && s.watchAt <= at {
		return
	}
	s.watchAt = at
	if wait := time.Duration(at - s.node.Now()); s.watchdog == nil {
		s.watchdog = time.AfterFunc(wait, s.check)
	} else {
		s.watchdog.Reset(wait)
	}
}

// check ends the session when a batch is late, and the store is the reason.
func (s *session) check() {
	n := s.node
	s.mu.Lock()
	overdue := n.Now() - s.watchAt
	if s.watchAt == 0 { // it was set again as it fired, and has been seen to
		overdue = 0
	}
	s.mu.Unlock()
	grace := n.grace(overdue)

	s.mu.Lock()
	now, soon, late := n.Now(), int64(n.timeout())/promptFraction, false
	if now-s.gracedAt > n.mostGrace() || grace > s.grace {
		s.grace, s.gracedAt = grace, now
	}
	// While prompt replies keep coming, a late batch is only behind a burst.
	prompt := now-s.repliedAt < soon+s.grace && s.lastTrip < soon+s.grace
	s.watchAt = 0
	for _, b := range s.batches {
		switch over := now - b.deadline; {
		case over < 0:
			s.watchFor(b.deadline)
		case over < s.grace || prompt && over < n.mostGrace():
			n.noteLag()
			s.watchFor(now + soon/2)
		default:
			late = true
		}
	}
	s.mu.Unlock()
	if late {
		n.fail(s, errSlow)
	}
}

func (s *session) run() {
	for {
		b := s.next()
		if b == nil {
			select {
			case <-s.wake:
				continue
			case <-s.ctx.Done():
				return
			}
		}
		s.node.roundTrips.Add(1)
		began := s.node.Now()
		results, err := s.node.send(s.ctx, b.ops)
		if err != nil {
			s.node.fail(s, err)
			return
		}
		s.finish(b, results, began)
	}
}

// next returns a batch to send, or else counts the sender as idle.
func (s *session) next() *batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sent == len(s.batches) || s.sent >= s.width {
		s.idle++
		return nil
	}
	b := s.batches[s.sent]
	s.sent++
	return b
}

func (s *session) finish(b *batch, results []driver.Result, began int64) {
	now := s.node.Now()
	s.node.roundTrip.add(now, now-began)
	s.mu.Lock()
	s.repliedAt, s.lastTrip, s.lastSize = now, now-began, len(b.ops)
	s.width = 1
	if s.lastTrip >= farStore {
		s.width = cap(s.wake)
	}
	i := slices.Index(s.batches, b)
	if i >= 0 {
		s.batches, s.sent = slices.Delete(s.batches, i, i+1), s.sent-1
	}
	s.mu.Unlock()
	if i >= 0 {
		b.results = results
		b.deliver(now)
	} else if s != s.link.background { // whose takes are for calls that went ahead
		s.node.undoLate(b.ops, results)
	}
}

// end fails every batch, and returns reads of a few keys of the oldest.
func (s *session) end() (suspects []driver.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.batches {
		for _, op := range b.ops[:min(len(b.ops), maxSuspects-len(suspects))] {
			suspects = append(suspects, driver.Op{Verb: driver.Read, Key: op.Key, Limit: op.Limit})
		}
		b.deliver(s.node.Now())
	}
	s.ended, s.batches, s.sent = true, nil, 0
	s.cancel()
	if s.watchdog != nil {
		s.watchdog.Stop()
	}
	return suspects
}

// drain waits for what has been submitted, no longer than the timeout.
func (s *session) drain() {
	s.mu.Lock()
	batches := slices.Clone(s.batches)
	s.mu.Unlock()
	for _, b := range batches {
		pending{session: s, batch: b}.hurry()
		<-b.done
	}
}
