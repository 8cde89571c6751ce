package cluster

import (
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/invalid"
)

// RuleStore is the part of a [Store] that keeps the fleet's rules, as an opaque
// document with a history.
type RuleStore interface {
	// RulesVersion returns the current version, or the zero Version when there
	// are no rules. It is cheap enough to poll.
	RulesVersion(ctx context.Context) (Version, error)
	// Rules returns the revision with a number, or the current one for 0. It
	// returns [ErrNoRules] when there is none, as in a store that has lost its
	// data. That is not the same as an empty document.
	Rules(ctx context.Context, number int64) (Revision, error)
	// PutRules saves a revision and returns its version. It returns
	// [ErrConflict] unless the edit's base is the current version.
	PutRules(ctx context.Context, edit Edit) (Version, error)
	// RulesHistory lists the last [MaxHistory] revisions, newest first, without
	// their Data.
	RulesHistory(ctx context.Context) ([]Revision, error)
}

const (
	// MaxRules bounds a rules document, in bytes.
	MaxRules = 8 << 20
	// MaxNote bounds an edit's note, in bytes.
	MaxNote = 1024
	// MaxAuthor bounds the name of an edit's author, in bytes.
	MaxAuthor = 256
	// MaxHistory is how many revisions a store keeps.
	MaxHistory = 32
)

var (
	// ErrNoRules says that a store has no such revision of the rules.
	ErrNoRules = errors.New("cluster: the store has no such rules")
	// ErrConflict says that the rules have changed since an editor read them.
	ErrConflict = errors.New("cluster: the rules have changed since they were read")
)

// Version identifies a revision. Compare versions with ==, never by Number
// alone: a store that has lost data counts again. The zero value is no rules.
type Version struct {
	// Number counts from 1.
	Number int64 `json:"number"`
	// ID is random.
	ID string `json:"id"`
}

// Revision is one state of the fleet's rules. It is plain data.
type Revision struct {
	Version Version `json:"version"`
	// Saved is when the edit was made, by the store's clock. It should be at least
	// a microsecond after that of the revision before, even if the clock went back:
	// it is how instances tell a store that has lost edits.
	Saved time.Time `json:"saved"`
	// Author is empty if the edit had none, or the store does not keep it.
	Author string `json:"author,omitempty"`
	Note   string `json:"note,omitempty"`
	Data   []byte `json:"data,omitempty"`
}

// Edit replaces the fleet's rules. It is plain data.
type Edit struct {
	// Base is the version that the editor read.
	Base   Version `json:"base"`
	Author string  `json:"author,omitempty"`
	Note   string  `json:"note,omitempty"`
	Data   []byte  `json:"data,omitempty"`
	// Saved is zero, but when a lost revision is saved again. It then stands in
	// for the store's clock, so that the copy keeps the original's time.
	Saved time.Time `json:"saved,omitzero"`
}

// Validate returns an error that matches [ErrInvalid], or nil.
func (e Edit) Validate() error {
	var f field.Faults
	f.Int("size", new(len(e.Data)), 0, MaxRules)
	f.Int("note size", new(len(e.Note)), 0, MaxNote)
	f.Int("author size", new(len(e.Author)), 0, MaxAuthor)
	if !utf8.ValidString(e.Note) || !utf8.ValidString(e.Author) {
		f.Add("note or author", "is not UTF-8")
	}
	return invalid.Fields("rules", f)
}
