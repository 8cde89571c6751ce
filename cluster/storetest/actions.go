package storetest

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

// actionStore skips the test for a store that lacks this optional part.
func (s suite) actionStore() cluster.ActionStore {
	store, ok := s.store.(cluster.ActionStore)
	if !ok {
		s.Skip("the store is no cluster.ActionStore")
	}
	return store
}

func actionsAreASecondDocument(s suite) {
	actions := s.actionStore().Actions()
	rules := s.put(cluster.Edit{Data: []byte("rules"), Author: "ann"})
	version, err := actions.PutRules(s.Context(), cluster.Edit{Data: []byte("actions"), Author: "bob"})
	require.NoError(s, err)
	_, err = actions.PutRules(s.Context(), cluster.Edit{Base: rules})
	assert.ErrorIs(s, err, cluster.ErrConflict)

	current, err := s.actionStore().Actions().Rules(s.Context(), 0)
	require.NoError(s, err)
	assert.Equal(s, cluster.Revision{Version: version, Saved: current.Saved, Author: "bob", Data: []byte("actions")}, current)
	assert.Equal(s, rules, s.version())
	assert.Equal(s, "ann", s.history()[0].Author)
}

func mailboxes(s suite) {
	store := s.actionStore()
	post := func(mailbox, from, data string, ttl time.Duration) {
		require.NoError(s, store.Post(s.Context(), driver.Message{Mailbox: mailbox, From: from, Data: []byte(data), TTL: ttl}))
	}
	read := func(mailbox string) map[string]string {
		messages, err := store.Messages(s.Context(), mailbox)
		require.NoError(s, err)
		all := map[string]string{}
		for _, m := range messages {
			all[m.From] = string(m.Data)
		}
		return all
	}
	assert.Empty(s, read("a b"))
	post("a b", "ann", "first", time.Minute)
	post("a b", "ann", "\x00\xff", time.Minute)
	post("a b", "bob", "gone", time.Minute)
	post("a b", "bob", "", 0)
	post("a b", "eve", "brief", time.Millisecond)
	post(driver.Requests, "ann", "other", time.Minute)
	s.until("a message expires", func() bool { return len(read("a b")) == 1 })
	assert.Equal(s, map[string]string{"ann": "\x00\xff"}, read("a b"))
	assert.Equal(s, map[string]string{"ann": "other"}, read(driver.Requests))
	assert.ErrorIs(s, store.Post(s.Context(), driver.Message{Mailbox: "a", From: "ann", Data: []byte("for ever")}), cluster.ErrInvalid)
}
