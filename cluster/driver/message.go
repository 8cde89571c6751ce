package driver

import (
	"errors"
	"time"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/invalid"
)

const (
	// Requests is the mailbox that every instance reads. Only an operator may post to it.
	Requests = "requests"

	// MaxMessage bounds a message's data, in bytes.
	MaxMessage = 1 << 20
	// MaxMailbox bounds the messages in one mailbox.
	MaxMailbox = 10_000
	// MaxMessageTTL bounds how long a message lasts.
	MaxMessageTTL = time.Minute
)

// ErrMailboxFull says that a mailbox holds [MaxMailbox] messages from others.
var ErrMailboxFull = errors.New("the mailbox is full")

// Message is a short-lived note between an operator and instances. It is plain data.
type Message struct {
	// Mailbox and From are each 1 to 1,024 bytes of UTF-8.
	Mailbox string `json:"mailbox"`
	From    string `json:"from"`
	// TTL is how long it lasts: at least a millisecond, if it has Data.
	TTL time.Duration `json:"ttl,omitempty"`
	// Data is opaque to the store.
	Data []byte `json:"data,omitempty"`
}

// Validate returns an error that matches cluster.ErrInvalid, or nil.
func (m Message) Validate() error {
	var f field.Faults
	f.Text("mailbox", m.Mailbox)
	f.Text("from", m.From)
	if len(m.Data) > 0 {
		f.Duration("ttl", &m.TTL, time.Millisecond, MaxMessageTTL)
	}
	f.Int("data size", new(len(m.Data)), 0, MaxMessage)
	return invalid.Fields("message", f)
}
