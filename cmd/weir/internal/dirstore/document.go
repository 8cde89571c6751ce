package dirstore

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/memstore"
)

// document is a [cluster.RuleStore] with a file for each revision. It shows an edit
// only once that is on disk.
type document struct {
	files files
	// current is replaced whole, so that no reader waits for the disk.
	current atomic.Pointer[memstore.Store]

	mu        sync.Mutex
	revisions []cluster.Revision // newest first
}

func openDocument(f files) (*document, error) {
	revisions, err := f.load()
	d := &document{files: f, revisions: revisions}
	d.current.Store(d.inMemory())
	return d, err
}

func (d *document) inMemory() *memstore.Store {
	return memstore.New(memstore.WithMaxKeys(1), memstore.WithHistory(d.revisions))
}

func (d *document) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.inMemory()
	version, err := next.PutRules(ctx, edit)
	if err != nil {
		return cluster.Version{}, err
	}
	revision, err := next.Rules(ctx, version.Number)
	if err == nil {
		err = d.files.save(revision)
	}
	if err != nil {
		return cluster.Version{}, fmt.Errorf("saving the %s: %w", d.files.name, err)
	}
	d.current.Store(next)
	d.revisions = slices.Insert(d.revisions, 0, revision)
	if len(d.revisions) > cluster.MaxHistory {
		// A file that stays is ignored.
		_ = os.Remove(d.files.pathOf(d.revisions[cluster.MaxHistory].Version.Number))
		d.revisions = slices.Delete(d.revisions, cluster.MaxHistory, len(d.revisions))
	}
	return version, nil
}

func (d *document) RulesVersion(ctx context.Context) (cluster.Version, error) {
	return d.current.Load().RulesVersion(ctx)
}

func (d *document) Rules(ctx context.Context, number int64) (cluster.Revision, error) {
	return d.current.Load().Rules(ctx, number)
}

func (d *document) RulesHistory(ctx context.Context) ([]cluster.Revision, error) {
	return d.current.Load().RulesHistory(ctx)
}
