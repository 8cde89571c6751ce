// Package dashboard serves a live page of what guards pass and refuse, and why,
// with ten minutes of history, an editor for rules and an operator's actions. The page is embedded, and
// loads nothing from elsewhere.
//
//	admin.Handle("/weir/", dashboard.Handler(guard))
//
// It shows resource names, keys and rules to whoever can reach it. Serve it on a
// private port, behind your own sign-in, or with [WithAccess].
package dashboard

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard/internal/board"
	"github.com/weir-go/weir/dashboard/internal/rulebook"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/report"
	"github.com/weir-go/weir/rule"
)

// Handler returns the dashboard of one process. It works under any path prefix,
// stripped or not, and is read-only unless [WithEdits] or [WithAccess] says
// otherwise. Edits replace the rules given in code, until the process ends or
// sets them again. Actions, such as blocking a key, go to [weir.Guard.Actions], so
// they reach every guard that shares its store.
//
// One goroutine reads the guard each second, until the guard is closed. History
// takes about 12 KB for each resource that was called in the last ten minutes.
func Handler(guard *weir.Guard, opts ...Option) http.Handler {
	s := &site{config: configure(filepath.Base(os.Args[0]), opts), mask: guard.Snapshot().PublicParams, source: weir.CodeSource}
	s.desk = action.NewDesk(guard.Actions(), nil)
	s.others = func() []listed { return sourcesOf(guard, s.book != nil) }
	if s.editable {
		// The guard itself refuses a name that another source has.
		s.book = &rulebook.Book{Store: rulebook.CodeStore(guard), Mask: s.mask, Owner: func(string) string { return "" }}
	}
	reporter := report.New(guard)
	sample := func() {
		s.board.Update(time.Now(), []board.Reading{{ID: "this process", Weight: 1, Report: reporter.Report()}})
	}
	sample()
	go everyTick(guard.Done(), sample)
	return s.handler()
}

func everyTick(done <-chan struct{}, sample func()) {
	ticker := time.NewTicker(board.Tick)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			sample()
		}
	}
}

// sourcesOf lists a guard's rules and checks, but for those from code if a book has them.
func sourcesOf(guard *weir.Guard, skipCode bool) []listed {
	var all []listed
	snapshot := guard.Snapshot()
	for _, source := range snapshot.Sources {
		if source.Name != weir.CodeSource || !skipCode {
			all = append(all, list(source.Name, rulebook.Entries(guard.Source(source.Name).Rules()))...)
		}
	}
	for _, r := range snapshot.Rules {
		if r.Kind == rule.KindCheck {
			all = append(all, reported(r))
		}
	}
	return all
}

// site is what the dashboards of a process and of a fleet have in common.
type site struct {
	config
	board board.Board
	mask  rulebook.Mask
	// book holds the rules of source. It is nil for a process that has no edits.
	book   *rulebook.Book
	source string
	// others lists the rules that are not in the book.
	others func() []listed
	// desk is nil if the store cannot carry actions.
	desk *action.Desk
	// fleet is nil for one process.
	fleet *fleet
}

// page returns the book's current revision, or an empty one.
func (s *site) page(ctx context.Context) (*rulebook.Page, error) {
	if s.book == nil {
		return new(rulebook.Page), nil
	}
	return s.book.Current(ctx)
}
