package httpstore

import (
	"context"
	"net/url"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

var _ cluster.ActionStore = (*Store)(nil)

// Actions implements [cluster.ActionStore]. A change needs the server's admin token.
func (s *Store) Actions() cluster.RuleStore { return document{s, actionsPath} }

// Post implements [cluster.ActionStore]. A request needs the server's admin token.
func (s *Store) Post(ctx context.Context, m driver.Message) error {
	if err := m.Validate(); err != nil {
		return err
	}
	e := postMessage
	if m.Mailbox == driver.Requests {
		e = putMessage
	}
	_, err := call[struct{}](ctx, s, e, m)
	return err
}

// Messages implements [cluster.ActionStore].
func (s *Store) Messages(ctx context.Context, mailbox string) ([]driver.Message, error) {
	e := getMessages
	e.path += "?mailbox=" + url.QueryEscape(mailbox)
	return call[[]driver.Message](ctx, s, e, nil)
}
