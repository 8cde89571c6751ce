package control

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/internal/audit"
	"github.com/weir-go/weir/internal/jsonhttp"
	"github.com/weir-go/weir/rulefile"
)

// rulesFile serves all the fleet's rules as one rules file, secrets included.
type rulesFile struct {
	store  cluster.RuleStore
	tokens Tokens
}

func etag(v cluster.Version) string { return fmt.Sprintf(`"%d-%s"`, v.Number, v.ID) }

func (f rulesFile) get(w http.ResponseWriter, r *http.Request) {
	current, err := fleetrules.Read(r.Context(), f.store, fleetrules.Current)
	var text []byte
	if err == nil {
		text, err = rulefile.YAML(current.Rules)
	}
	if err != nil {
		jsonhttp.Fail(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/yaml")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("ETag", etag(current.Version))
	_, _ = w.Write(text) // the client has gone
}

func (f rulesFile) put(w http.ResponseWriter, r *http.Request) {
	text, err := jsonhttp.Body(r, rulefile.MaxSize)
	if err != nil {
		jsonhttp.Fail(w, jsonhttp.Status(err, http.StatusBadRequest), err.Error())
		return
	}
	rules, err := rulefile.Parse(text)
	if err != nil {
		failToSave(w, err)
		return
	}
	base, err := f.store.RulesVersion(r.Context())
	if err != nil {
		failToSave(w, err)
		return
	}
	// A proxy that compresses marks the tag as weak, and a shell eats its quotes.
	switch match := strings.Trim(strings.TrimPrefix(r.Header.Get("If-Match"), "W/"), `"`); {
	case match == "" && base != (cluster.Version{}):
		jsonhttp.Fail(w, http.StatusPreconditionRequired, "the fleet has rules: send If-Match with the ETag that you read, or * to replace whatever is there")
		return
	case match != "" && match != "*" && `"`+match+`"` != etag(base):
		failToSave(w, cluster.ErrConflict)
		return
	}
	version, err := fleetrules.Write(r.Context(), audit.Signature{Author: f.tokens.Name(r)}.Sign(f.store), base, cmp.Or(r.URL.Query().Get("note"), "Upload a rules file"), rules)
	if err != nil {
		failToSave(w, err)
		return
	}
	w.Header().Set("ETag", etag(version))
	jsonhttp.Write(w, http.StatusOK, version)
}

func failToSave(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	faults, invalid := errors.AsType[rulefile.Faults](err)
	if invalid || errors.Is(err, cluster.ErrInvalid) {
		status = http.StatusUnprocessableEntity
	} else if errors.Is(err, cluster.ErrConflict) {
		status = http.StatusPreconditionFailed
	}
	jsonhttp.Write(w, status, struct {
		Error  string          `json:"error"`
		Faults rulefile.Faults `json:"faults,omitempty"`
	}{err.Error(), faults})
}
