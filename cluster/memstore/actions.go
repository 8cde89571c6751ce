package memstore

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

var _ cluster.ActionStore = (*Store)(nil)

// actions is a store's part as a [cluster.ActionStore]. The zero value is ready.
type actions struct {
	mu        sync.Mutex
	document  *Store // only its rules are used
	mailboxes map[string]map[string]letter
}

type letter struct {
	data  []byte
	until int64
}

// Actions implements [cluster.ActionStore].
func (s *Store) Actions() cluster.RuleStore {
	a := &s.actions
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.document == nil {
		a.document = new(Store)
	}
	return a.document
}

// Post implements [cluster.ActionStore].
func (s *Store) Post(_ context.Context, m driver.Message) error {
	if err := m.Validate(); err != nil {
		return err
	}
	a, now := &s.actions, s.clock.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(m.Data) == 0 {
		delete(a.mailboxes[m.Mailbox], m.From)
		return nil
	}
	if _, known := a.mailboxes[m.Mailbox][m.From]; !known {
		a.expire(now)
		if len(a.mailboxes[m.Mailbox]) >= driver.MaxMailbox {
			return driver.ErrMailboxFull
		}
	}
	if a.mailboxes == nil {
		a.mailboxes = map[string]map[string]letter{}
	}
	if a.mailboxes[m.Mailbox] == nil {
		a.mailboxes[m.Mailbox] = map[string]letter{}
	}
	a.mailboxes[m.Mailbox][m.From] = letter{slices.Clone(m.Data), now + m.TTL.Nanoseconds()}
	return nil
}

func (a *actions) expire(now int64) {
	maps.DeleteFunc(a.mailboxes, func(_ string, letters map[string]letter) bool {
		maps.DeleteFunc(letters, func(_ string, l letter) bool { return l.until <= now })
		return len(letters) == 0
	})
}

// Messages implements [cluster.ActionStore].
func (s *Store) Messages(_ context.Context, mailbox string) (messages []driver.Message, _ error) {
	a, now := &s.actions, s.clock.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	for from, l := range a.mailboxes[mailbox] {
		if l.until > now {
			messages = append(messages, driver.Message{Mailbox: mailbox, From: from, Data: slices.Clone(l.data)})
		}
	}
	return messages, nil
}
