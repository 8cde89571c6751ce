package redisstore

import (
	"context"
	_ "embed" // for the script
	"sync"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

var (
	//go:embed lua/mailbox.lua
	mailboxLua    string
	mailboxScript = sync.OnceValue(func() *script { return newScript(mailboxLua) })
)

var _ cluster.ActionStore = (*Store)(nil)

// Actions implements [cluster.ActionStore]. Like the rules, their key has no TTL.
func (s *Store) Actions() cluster.RuleStore { return document{s, "actions"} }

// Post implements [cluster.ActionStore].
func (s *Store) Post(ctx context.Context, m driver.Message) error {
	if err := m.Validate(); err != nil {
		return err
	}
	key := s.prefix + "mail:" + m.Mailbox
	fits, err := s.runOne(ctx, mailboxScript(), key, s.header(nil), "post", m.From, string(m.Data), m.TTL.Milliseconds(), driver.MaxMailbox).Bool()
	if err == nil && !fits {
		err = driver.ErrMailboxFull
	}
	return wrap(err)
}

// Messages implements [cluster.ActionStore].
func (s *Store) Messages(ctx context.Context, mailbox string) ([]driver.Message, error) {
	pairs, err := s.runOne(ctx, mailboxScript(), s.prefix+"mail:"+mailbox, s.header(nil), "read").StringSlice()
	messages := make([]driver.Message, len(pairs)/2)
	for i := range messages {
		messages[i] = driver.Message{Mailbox: mailbox, From: pairs[2*i], Data: []byte(pairs[2*i+1])}
	}
	return messages, wrap(err)
}
