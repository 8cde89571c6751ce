package dashboard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/dashboard/internal/board"
	"github.com/weir-go/weir/dashboard/internal/rulebook"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/audit"
	"github.com/weir-go/weir/internal/jsonhttp"
)

const (
	requestTimeout = 30 * time.Second
	defaultRows    = 50
	maxRows        = 1000
)

// request is a request that has the role for its method.
type request struct {
	*http.Request
	role Role
	by   audit.Signature
}

// methods is one path of the API. Each function returns what to encode.
type methods map[string]func(request) (any, error)

func (s *site) api() map[string]methods {
	return map[string]methods{
		"overview": {http.MethodGet: s.overview},
		"rules":    {http.MethodGet: s.listRules},
		"rule": {
			http.MethodGet: s.readRule, http.MethodPost: s.addRule,
			http.MethodPut: s.replaceRule, http.MethodDelete: s.removeRule,
		},
		"rollback": {http.MethodGet: s.previewRollback, http.MethodPost: s.rollBack},
		"revision": {http.MethodGet: s.readRevision},
		"diff":     {http.MethodPost: s.previewFile},
		"actions":  {http.MethodGet: s.listActions},
		"action":   {http.MethodPost: s.onCall(s.takeAction), http.MethodDelete: s.onCall(s.undoAction)},
		// A look-up is a POST, as its value can be a secret.
		"lookup": {http.MethodPost: s.onCall(s.lookUp)},
	}
}

func (s *site) serveAPI(w http.ResponseWriter, r *http.Request, path methods) {
	switch role, serve := s.role(r), path[r.Method]; {
	case role != Viewer && role != Editor:
		w.Header().Set("WWW-Authenticate", "Bearer")
		jsonhttp.Fail(w, http.StatusUnauthorized, "this needs a valid bearer token")
	case serve == nil:
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(path)), ", "))
		jsonhttp.Fail(w, http.StatusMethodNotAllowed, "this path does not take that method")
	case r.Method != http.MethodGet && role != Editor:
		jsonhttp.Fail(w, http.StatusForbidden, "this access is read-only")
	default:
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		if r.Method != http.MethodGet {
			// A writer that has no deadlines leaves them to its server.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(requestTimeout))
		}
		by := audit.Signature{Author: s.author(r), Note: r.URL.Query().Get("note")}
		if err := by.Validate(); err != nil {
			fail(w, err)
		} else if reply, err := serve(request{r.WithContext(ctx), role, by}); err != nil {
			fail(w, err)
		} else {
			jsonhttp.Write(w, http.StatusOK, reply)
		}
	}
}

// badRequest is a request that cannot be understood.
type badRequest struct{ error }

func (b badRequest) Unwrap() error { return b.error }

func fail(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	faults, invalid := errors.AsType[rulebook.Faults](err)
	switch {
	case invalid, errors.Is(err, cluster.ErrInvalid), errors.As(err, new(action.Mistake)):
		status = http.StatusUnprocessableEntity
	case errors.As(err, new(badRequest)):
		status = jsonhttp.Status(err, http.StatusBadRequest)
	case errors.Is(err, rulebook.ErrNoRule), errors.Is(err, cluster.ErrNoRules):
		status = http.StatusNotFound
	case errors.Is(err, rulebook.ErrChanged), errors.Is(err, cluster.ErrConflict):
		status = http.StatusConflict
	}
	already, _ := errors.AsType[rulebook.AlreadySaved](err)
	jsonhttp.Write(w, status, struct {
		Error   string          `json:"error"`
		Faults  rulebook.Faults `json:"faults,omitempty"`
		Already rulebook.Saved  `json:"already,omitzero"`
	}{err.Error(), faults, already.Saved})
}

func (r request) query(name string) string { return r.URL.Query().Get(name) }

func (r request) number(name string, fallback, most int) (int, error) {
	text := r.query(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > most {
		return 0, badRequest{fmt.Errorf("%s is %.40q, want 0 to %d", name, text, most)}
	}
	return n, nil
}

func (r request) rows() (offset, limit int, err error) {
	offset, offsetErr := r.number("offset", 0, 1<<30)
	limit, err = r.number("limit", defaultRows, maxRows)
	return offset, limit, errors.Join(offsetErr, err)
}

func (r request) decode(v any) error {
	if err := jsonhttp.Read(r.Request, cluster.MaxRules, v); err != nil {
		return badRequest{err}
	}
	return nil
}

type overview struct {
	Title string `json:"title"`
	Fleet bool   `json:"fleet"`
	// Editable says that this request could act and edit.
	Editable bool `json:"editable"`
	// Revision is the number of the fleet's rules.
	Revision int64 `json:"revision"`
	board.Overview
}

func (s *site) overview(r request) (any, error) {
	offset, limit, err := r.rows()
	if err != nil {
		return nil, err
	}
	span, known := map[string]time.Duration{"": board.Long, "10m": board.Long, "1m": board.Short}[r.query("span")]
	if !known {
		return nil, badRequest{fmt.Errorf("span is %.40q, want 1m or 10m", r.query("span"))}
	}
	reply := overview{Title: s.title, Editable: r.role == Editor, Overview: s.board.Overview(board.Query{
		Resource: r.query("resource"), Span: span, Search: r.query("search"), Sort: r.query("sort"), Offset: offset, Limit: limit,
	})}
	if s.fleet != nil {
		reply.Fleet, reply.Revision = true, s.fleet.revision.Load()
	}
	return reply, nil
}
