// Package audit records who made a change, and why.
package audit

import (
	"context"
	"strings"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/invalid"
)

// MaxNote bounds a person's note, in bytes. It leaves room for the words before it.
const MaxNote = 800

// Summary cuts the words that say what an edit does, so that a note fits after them.
func Summary(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), cluster.MaxNote-MaxNote-len(": "))], "")
}

// Signature is the author of a change, and their note. Either may be empty. It is
// plain data.
type Signature struct {
	Author string `json:"author,omitempty"`
	Note   string `json:"note,omitempty"`
}

// Validate returns an error that matches [cluster.ErrInvalid], or nil.
func (s Signature) Validate() error {
	var f field.Faults
	f.Int("note size", new(len(s.Note)), 0, MaxNote)
	f.Int("author size", new(len(s.Author)), 0, cluster.MaxAuthor)
	return invalid.Fields("signature", f)
}

// Sign returns a store that saves each edit under the signature. The note follows the
// edit's own.
func (s Signature) Sign(store cluster.RuleStore) cluster.RuleStore { return signedStore{store, s} }

type signedStore struct {
	cluster.RuleStore
	by Signature
}

func (s signedStore) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	edit.Author = s.by.Author
	if s.by.Note != "" {
		edit.Note += ": " + s.by.Note
	}
	return s.RuleStore.PutRules(ctx, edit)
}
