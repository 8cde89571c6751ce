package control

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

// loggedStore logs each revision, and the start and end of each outage. It sees
// an outage within seconds, as the dashboard lists the instances each second.
type loggedStore struct {
	cluster.Store
	logger *slog.Logger
	// A full or read-only Redis fails heartbeats, and still lists the instances.
	reads, writes atomic.Bool
}

// logged keeps a store's optional part.
func logged(store cluster.Store, logger *slog.Logger) cluster.Store {
	s := &loggedStore{Store: store, logger: logger}
	actions, ok := store.(cluster.ActionStore)
	if !ok {
		return s
	}
	return struct {
		*loggedStore
		loggedActions
	}{s, loggedActions{actions, logger}}
}

type loggedActions struct {
	cluster.ActionStore
	logger *slog.Logger
}

func (s loggedActions) Actions() cluster.RuleStore {
	return loggedDocument{s.ActionStore.Actions(), "actions", s.logger}
}

func (s *loggedStore) Instances(ctx context.Context) ([]cluster.Instance, error) {
	instances, err := s.Store.Instances(ctx)
	s.note(&s.reads, "reads", err)
	return instances, err
}

func (s *loggedStore) Heartbeat(ctx context.Context, beat driver.Beat) (driver.Fleet, error) {
	fleet, err := s.Store.Heartbeat(ctx, beat)
	s.note(&s.writes, "writes", err)
	return fleet, err
}

func (s *loggedStore) note(failing *atomic.Bool, what string, err error) {
	if errors.Is(err, context.Canceled) || errors.Is(err, cluster.ErrInvalid) {
		return // the caller's doing
	}
	failed := err != nil
	if failing.Swap(failed) == failed {
		return
	}
	if failed {
		s.logger.Error("store is down", "for", what, "error", err)
	} else {
		s.logger.Info("store is back", "for", what)
	}
}

func (s *loggedStore) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	return loggedDocument{s.Store, "rules", s.logger}.PutRules(ctx, edit)
}

type loggedDocument struct {
	cluster.RuleStore
	name   string
	logger *slog.Logger
}

func (d loggedDocument) PutRules(ctx context.Context, edit cluster.Edit) (cluster.Version, error) {
	version, err := d.RuleStore.PutRules(ctx, edit)
	restoring := !edit.Saved.IsZero()
	switch {
	case err == nil && restoring:
		d.logger.Warn(d.name+" restored", "revision", version.Number, "note", edit.Note)
	case err == nil:
		d.logger.Info(d.name+" saved", "revision", version.Number, "note", edit.Note, "author", edit.Author)
	case restoring && !errors.Is(err, cluster.ErrConflict):
		d.logger.Error(d.name+" not restored", "note", edit.Note, "error", err)
	}
	return version, err
}

// logFailedSaves is for the routes that edit rules. It goes by the response,
// because an edit that cannot read the rules never gets as far as saving them.
func logFailedSaves(logger *slog.Logger, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			next.ServeHTTP(w, r)
			return
		}
		watched := &failureWriter{ResponseWriter: w}
		next.ServeHTTP(watched, r)
		if watched.failed {
			logger.Error(failed(r), "request", r.Pattern, "reply", strings.TrimSpace(watched.body.String()))
		}
	})
}

func failed(r *http.Request) string {
	if strings.HasPrefix(r.URL.Path, "/api/action") || r.URL.Path == "/api/lookup" {
		return "action failed"
	}
	return "rules not saved"
}

// failureWriter keeps the body of a server error, which is one short message.
type failureWriter struct {
	http.ResponseWriter
	failed bool
	body   strings.Builder
}

func (w *failureWriter) WriteHeader(status int) {
	w.failed = status >= http.StatusInternalServerError
	w.ResponseWriter.WriteHeader(status)
}

func (w *failureWriter) Write(p []byte) (int, error) {
	if w.failed {
		w.body.Write(p)
	}
	return w.ResponseWriter.Write(p)
}

func (w *failureWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
