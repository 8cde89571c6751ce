package rulebook

import (
	"bytes"
	"context"
	"sync"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
	"github.com/weir-go/weir/rulefile"
)

// codeStore shows the rules that a guard was given in code as a store, with a
// history in memory.
type codeStore struct {
	cluster.RuleStore
	guard *weir.Guard

	mu      sync.Mutex
	seen    uint64 // the guard's version when head was last checked
	head    cluster.Version
	current []byte
}

// CodeStore returns a store whose edits replace the guard's rules from code.
// What the program itself sets becomes a revision when it is next read.
func CodeStore(guard *weir.Guard) cluster.RuleStore {
	return &codeStore{RuleStore: memstore.New(memstore.WithMaxKeys(1)), guard: guard}
}

func (s *codeStore) RulesVersion(ctx context.Context) (cluster.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.catchUp(ctx)
	return s.head, err
}

func (s *codeStore) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rules, err := rulefile.Parse(edit.Data)
	if err == nil {
		err = s.catchUp(ctx)
	}
	if err == nil && edit.Base != s.head {
		err = cluster.ErrConflict
	}
	if err == nil {
		err = s.guard.SetRules(rules)
	}
	if err == nil {
		err = s.record(ctx, edit)
	}
	return s.head, err
}

func (s *codeStore) catchUp(ctx context.Context) error {
	version := s.guard.Version()
	if version == s.seen && s.current != nil {
		return nil
	}
	data, err := rulefile.JSON(s.guard.Source(weir.CodeSource).Rules())
	if err == nil && !bytes.Equal(data, s.current) {
		err = s.record(ctx, cluster.Edit{Base: s.head, Note: "Set by the program", Data: data})
	}
	if err == nil {
		s.seen = version
	}
	return err
}

func (s *codeStore) record(ctx context.Context, edit cluster.Edit) error {
	head, err := s.RuleStore.PutRules(ctx, edit)
	if err == nil {
		s.head, s.current = head, edit.Data
	}
	return err
}
