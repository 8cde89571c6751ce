package cluster

import (
	"context"

	"github.com/weir-go/weir/cluster/driver"
)

// ActionStore is an optional part of a [Store]. It carries what operators do in the
// dashboard and with weir ctl: look-ups, blocked keys, forced breakers. Every store
// of Weir's has it. A type that wraps a store must pass these methods on, or its
// guards take no actions, and the dashboard says so.
type ActionStore interface {
	// Actions returns a second document, which is kept just as the rules are.
	Actions() RuleStore
	// Post puts a message in its mailbox, in place of the last one from that sender. A
	// message without Data only removes that one. It may return
	// [driver.ErrMailboxFull].
	Post(ctx context.Context, m driver.Message) error
	// Messages returns those in a mailbox that have not expired, in any order and
	// without their TTL. It is cheap enough to poll.
	Messages(ctx context.Context, mailbox string) ([]driver.Message, error)
}
