package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/dashboard/internal/board"
	"github.com/weir-go/weir/dashboard/internal/rulebook"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/rulerestore"
)

const (
	pollTimeout = 3 * time.Second
	// readBudget leaves a server most of a core for deciding limits.
	readBudget = board.Tick / 4
)

// Fleet returns the dashboard of every guard that was given the store with
// [weir.WithStore]. It is as [Handler], but edits change the rules that
// instances get from [fleetrules.Follow]. If edits are possible and the store
// loses its data, it puts back the last rules that it saw.
//
// One goroutine reads the store each second, until the context ends.
func Fleet(ctx context.Context, store cluster.Store, opts ...Option) http.Handler {
	s := &site{config: configure("fleet", opts), source: fleetrules.Source}
	s.mask = s.publicParams
	if s.editable {
		store = rulerestore.Wrap(store)
	}
	s.fleet = &fleet{site: s, store: store}
	if actions, ok := store.(cluster.ActionStore); ok {
		s.fleet.actions, s.desk = actions, action.NewDesk(actions, s.fleet.standIn)
	}
	s.book = &rulebook.Book{Store: store, Mask: s.mask, Owner: s.fleet.owner}
	s.others = s.fleet.reportedRules
	go func() {
		s.fleet.poll(ctx)
		everyTick(ctx.Done(), func() { s.fleet.poll(ctx) })
	}()
	return s.handler()
}

type fleet struct {
	site    *site
	store   cluster.Store
	actions cluster.ActionStore // or nil
	// revision is the number of the store's rules at the last poll.
	revision atomic.Int64
	reports  board.Reader
}

func (f *fleet) poll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	instances, err := f.store.Instances(ctx)
	if err != nil {
		f.site.board.Fail(time.Now(), err)
		return
	}
	f.site.board.Update(time.Now(), f.reports.Read(instances, readBudget))

	if page, err := f.site.book.Current(ctx); err == nil { // the next poll reports an outage
		f.revision.Store(page.Version.Number)
	}
	if f.site.desk != nil && f.site.editable {
		f.site.desk.Keep(ctx)
	}
}

func (f *fleet) owner(name string) string {
	if source := f.site.board.Rules()[name].Source; source != fleetrules.Source {
		return source
	}
	return ""
}

// reportedRules lists the rules that instances have from their code or files. A
// report names them, but does not hold their settings.
func (f *fleet) reportedRules() []listed {
	var all []listed
	for _, r := range f.site.board.Rules() {
		if r.Source != fleetrules.Source {
			all = append(all, reported(r))
		}
	}
	slices.SortFunc(all, func(a, b listed) int { return cmp.Or(strings.Compare(a.source, b.source), strings.Compare(a.ID, b.ID)) })
	return all
}
