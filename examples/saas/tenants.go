package main

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/weir-go/weir"
)

const (
	tenants = 50_000
	// freeQuota is the calls in a month on the free plan.
	freeQuota = 1000
)

type tenant struct {
	id, plan string
	quota    int
}

// findTenant stands in for a database. Tenant N has the key "key-N", and every
// tenth is on the pro plan, with a quota of its own.
func findTenant(number string) (tenant, bool) {
	n, err := strconv.Atoi(number)
	t := tenant{id: "tenant-" + strconv.Itoa(n), plan: "free", quota: freeQuota}
	if n%10 == 0 {
		t.plan, t.quota = "pro", n*freeQuota
	}
	return t, err == nil && n >= 1 && n <= tenants
}

func (t tenant) params() []weir.CallOption {
	return []weir.CallOption{weir.Param("tenant", t.id), weir.Param("plan", t.plan), weir.Param("quota", strconv.Itoa(t.quota))}
}

// authenticate tells every rule below it who is calling.
func authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, isKey := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer key-")
		t, found := findTenant(number)
		if !isKey || !found {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "unknown API key", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(weir.ContextWithParams(r.Context(), t.params()...)))
	})
}
