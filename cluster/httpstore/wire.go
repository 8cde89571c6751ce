package httpstore

import (
	"errors"
	"net/http"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/driver"
)

// endpoint is one method of a store on the wire. Requests and replies are the
// JSON of package cluster's types.
type endpoint struct {
	method, path string
	// maxRequest bounds the body, with room for JSON's escapes and base64.
	maxRequest int64
	// repeatable says that running it twice does no harm.
	repeatable bool
}

var (
	doOps       = endpoint{http.MethodPost, "/v1/ops", driver.MaxBatch << 12, false}
	heartbeat   = endpoint{http.MethodPost, "/v1/heartbeat", 2 * driver.MaxReport, true}
	leave       = endpoint{http.MethodPost, "/v1/leave", 8 << 10, true}
	instances   = endpoint{http.MethodGet, "/v1/instances", 0, true}
	getMessages = endpoint{http.MethodGet, "/v1/messages", 0, true}
	postMessage = endpoint{http.MethodPost, "/v1/messages", 2 * driver.MaxMessage, true}
	putMessage  = endpoint{http.MethodPut, "/v1/messages", 2 * driver.MaxMessage, true}
)

// documentPath is where the endpoints of a [cluster.RuleStore] are.
type documentPath string

const (
	rulesPath   documentPath = "/v1/rules"
	actionsPath documentPath = "/v1/actions"
)

func (p documentPath) version() endpoint {
	return endpoint{http.MethodGet, string(p) + "/version", 0, true}
}
func (p documentPath) history() endpoint {
	return endpoint{http.MethodGet, string(p) + "/history", 0, true}
}
func (p documentPath) get() endpoint { return endpoint{http.MethodGet, string(p), 0, true} }
func (p documentPath) put() endpoint {
	return endpoint{http.MethodPut, string(p), cluster.MaxRules * 3 / 2, false}
}

type leaving struct {
	ID string `json:"id"`
}

// failure is the body of a reply that is not 200.
type failure struct {
	Message string `json:"error"`
	// Code names an error of package cluster. A status alone will not do, as a
	// proxy's 404 must not read as a store that has no rules.
	Code string `json:"code,omitempty"`
}

var codes = []struct {
	name   string
	status int
	err    error
}{
	{"invalid", http.StatusBadRequest, cluster.ErrInvalid},
	{"conflict", http.StatusConflict, cluster.ErrConflict},
	{"no-rules", http.StatusNotFound, cluster.ErrNoRules},
}

func failureOf(err error) (int, failure) {
	for _, code := range codes {
		if errors.Is(err, code.err) {
			return code.status, failure{err.Error(), code.name}
		}
	}
	return http.StatusServiceUnavailable, failure{Message: err.Error()}
}

func (f failure) Error() string { return f.Message }

func (f failure) Unwrap() error {
	for _, code := range codes {
		if code.name == f.Code {
			return code.err
		}
	}
	return nil
}
