package main

import (
	"errors"
	"net/http"
	"strings"
)

var errWrongPassword = errors.New("wrong account or password")

// canonical gives every spelling of an account one key, or each would get its own tries.
func canonical(account string) string { return strings.ToLower(strings.TrimSpace(account)) }

func accountOf(r *http.Request) string { return canonical(r.PostFormValue("account")) }

// login knows nothing of the lockout, which goes by the status.
func login(w http.ResponseWriter, r *http.Request) {
	if err := simulatePasswordCheck(r.PostFormValue("password")); err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	reply(w, "welcome")
}
