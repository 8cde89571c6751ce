package control

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"net/http"
	"strings"

	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/internal/jsonhttp"
)

// Tokens are the bearer tokens of the three roles.
type Tokens struct {
	// Admin may do everything.
	Admin string
	// Instance may use the store, but not change its rules.
	Instance string
	// Viewer may read the dashboard and the metrics.
	Viewer string
}

// Complete fills in the tokens that are empty. The admin's is random. The others
// derive from it, so servers that are given one admin token agree on all three.
func (t Tokens) Complete() (Tokens, error) {
	t.Admin = cmp.Or(t.Admin, rand.Text())
	t.Instance = cmp.Or(t.Instance, derive(t.Admin, "instance"))
	t.Viewer = cmp.Or(t.Viewer, derive(t.Admin, "viewer"))
	if strings.ContainsFunc(t.Admin+t.Instance+t.Viewer, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Tokens{}, errors.New("a token has a space or a character that is not ASCII, which a header cannot carry")
	}
	if t.Admin == t.Instance || t.Admin == t.Viewer || t.Instance == t.Viewer {
		return Tokens{}, errors.New("two roles have one token, want each to have its own")
	}
	return t, nil
}

func derive(admin, role string) string {
	mac := hmac.New(sha256.New, []byte(admin))
	mac.Write([]byte("weir " + role + " token"))
	return base32.StdEncoding.EncodeToString(mac.Sum(nil))[:26]
}

// bears compares hashes, so its time says nothing of a token or its length.
func bears(r *http.Request, tokens ...string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(strings.TrimSpace(given)))
	for _, token := range tokens {
		if want := sha256.Sum256([]byte(token)); hmac.Equal(got[:], want[:]) && token != "" && strings.EqualFold(scheme, "Bearer") {
			return true
		}
	}
	return false
}

func (t Tokens) dashboardRole(r *http.Request) dashboard.Role {
	switch {
	case bears(r, t.Admin):
		return dashboard.Editor
	case bears(r, t.Viewer):
		return dashboard.Viewer
	}
	return dashboard.Stranger
}

// require lets the admin's token through, and these others.
func (t Tokens) require(next http.Handler, others ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case bears(r, others...) || bears(r, t.Admin):
			next.ServeHTTP(w, r)
		case bears(r, t.Instance, t.Viewer):
			jsonhttp.Fail(w, http.StatusForbidden, "this token's role cannot do that")
		default:
			w.Header().Set("WWW-Authenticate", "Bearer")
			jsonhttp.Fail(w, http.StatusUnauthorized, "this needs a valid bearer token")
		}
	})
}
