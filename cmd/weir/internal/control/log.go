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
	version, err := s.Store.PutRules(ctx, edit)
	restoring := !edit.Saved.IsZero()
	switch {
	case err == nil && restoring:
		s.logger.Warn("rules restored", "revision", version.Number, "note", edit.Note)
	case err == nil:
		s.logger.Info("rules saved", "revision", version.Number, "note", edit.Note)
	case restoring && !errors.Is(err, cluster.ErrConflict):
		s.logger.Error("rules not restored", "note", edit.Note, "error", err)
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
			logger.Error("rules not saved", "request", r.Pattern, "reply", strings.TrimSpace(watched.body.String()))
		}
	})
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
