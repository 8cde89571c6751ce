package control

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/internal/jsonhttp"
)

// Role is what a token may do. The zero value is nothing.
type Role string

// The roles.
const (
	// Admin may do everything.
	Admin Role = "admin"
	// Instance may use the store, but not change its rules or actions.
	Instance Role = "instance"
	// Viewer may read the dashboard and the metrics.
	Viewer Role = "viewer"
)

// Tokens are the bearer tokens that a server takes.
type Tokens struct {
	// Each role has one token, whose name is the role's.
	Admin, Instance, Viewer string
	// Named holds any others, such as one for each person.
	Named []Token

	// localViewers makes a viewer of a request to this machine that has no token.
	localViewers bool
}

// Token is a secret, and who holds it. The name is recorded with each change.
type Token struct {
	Name   string
	Role   Role
	Secret string
}

func (t Tokens) all() []Token {
	return append([]Token{{string(Admin), Admin, t.Admin}, {string(Instance), Instance, t.Instance}, {string(Viewer), Viewer, t.Viewer}}, t.Named...)
}

// ParseTokens reads a line "NAME ROLE TOKEN" for each token. It skips blank lines and
// those that start with "#". Its errors quote nothing, as any word may be a secret.
func ParseTokens(text string) (tokens []Token, err error) {
	for i, line := range strings.Split(text, "\n") {
		switch f := strings.Fields(line); {
		case len(f) == 0 || strings.HasPrefix(f[0], "#"):
		case len(f) != 3:
			return nil, fmt.Errorf("line %d has %d words, want NAME ROLE TOKEN", i+1, len(f))
		case !slices.Contains([]Role{Admin, Instance, Viewer}, Role(f[1])):
			return nil, fmt.Errorf("the second word of line %d is no role, want admin, viewer or instance", i+1)
		case len(f[0]) > cluster.MaxAuthor || !utf8.ValidString(f[0]):
			return nil, fmt.Errorf("the name on line %d is not UTF-8 of at most %d bytes", i+1, cluster.MaxAuthor)
		default:
			tokens = append(tokens, Token{f[0], Role(f[1]), f[2]})
		}
	}
	return tokens, nil
}

// Complete fills in the tokens that are empty. The admin's is random. The others
// derive from it, so servers that are given one admin token agree on all three.
func (t Tokens) Complete() (Tokens, error) {
	t.Admin = cmp.Or(t.Admin, rand.Text())
	t.Instance = cmp.Or(t.Instance, derive(t.Admin, "instance"))
	t.Viewer = cmp.Or(t.Viewer, derive(t.Admin, "viewer"))
	holders := map[string]string{}
	for _, token := range t.all() {
		if strings.ContainsFunc(token.Secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return Tokens{}, fmt.Errorf("the token of %s has a space or a character that is not ASCII, which a header cannot carry", token.Name)
		}
		if other, taken := holders[token.Secret]; taken {
			return Tokens{}, fmt.Errorf("two roles or people have one token (%s and %s), want each to have its own", other, token.Name)
		}
		holders[token.Secret] = token.Name
	}
	return t, nil
}

func derive(admin, role string) string {
	mac := hmac.New(sha256.New, []byte(admin))
	mac.Write([]byte("weir " + role + " token"))
	return base32.StdEncoding.EncodeToString(mac.Sum(nil))[:26]
}

// borneBy returns the request's token, or the zero one. It compares hashes, so its time
// says nothing of a token or its length.
func (t Tokens) borneBy(r *http.Request) Token {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if t.localViewers && given == "" && NamesThisMachine(r) {
		return Token{Role: Viewer}
	}
	got := sha256.Sum256([]byte(strings.TrimSpace(given)))
	for _, token := range t.all() {
		if want := sha256.Sum256([]byte(token.Secret)); hmac.Equal(got[:], want[:]) && token.Secret != "" && strings.EqualFold(scheme, "Bearer") {
			return token
		}
	}
	return Token{}
}

// Name returns the name of the request's token, or "".
func (t Tokens) Name(r *http.Request) string { return t.borneBy(r).Name }

// Role returns what the request's token may do in the dashboard.
func (t Tokens) Role(r *http.Request) dashboard.Role {
	switch t.borneBy(r).Role {
	case Admin:
		return dashboard.Editor
	case Viewer:
		return dashboard.Viewer
	default:
		return dashboard.Stranger
	}
}

// require lets admins through, and these other roles.
func (t Tokens) require(next http.Handler, others ...Role) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch role := t.borneBy(r).Role; {
		case role == Admin || slices.Contains(others, role):
			next.ServeHTTP(w, r)
		case role != "":
			jsonhttp.Fail(w, http.StatusForbidden, "this token's role cannot do that")
		default:
			w.Header().Set("WWW-Authenticate", "Bearer")
			jsonhttp.Fail(w, http.StatusUnauthorized, "this needs a valid bearer token")
		}
	})
}
