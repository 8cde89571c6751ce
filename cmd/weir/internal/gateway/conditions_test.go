package gateway_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-go/weir"
)

func TestNoSpellingGetsARequestOutOfACondition(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("X_Plan")) }
	r := start(t, setup{handler: echo},
		daily("/when", 0).When("header:X-Plan", "free"), daily("/unless", 0).Unless("query:plan", "pro"), daily("/method", 0).When("method", "POST"))
	assert.Equal(t, []int{200, 429, 429}, []int{r.status("GET /when", "X-Plan: pro"), r.status("GET /when", "X-Plan: free"), r.status("GET /when", "X-Plan: pro", "x-plan: free")})
	assert.Equal(t, []int{200, 429, 429}, []int{r.status("GET /unless?plan=pro"), r.status("GET /unless"), r.status("GET /unless?plan=pro&plan=free")})
	assert.Equal(t, []int{200, 429, 429}, []int{r.status("GET /method"), r.status("POST /method"), r.status("post /method")})
	_, seen := r.ask("GET /when", "X_Plan: free")
	assert.Empty(t, seen, "the upstream could take it for the header that the rule did not see")
}

func TestABreakerOnTheUpstreamTakesConditions(t *testing.T) {
	fail := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }
	r := start(t, setup{handler: fail}, weir.Breaker("upstream").ConsecutiveErrors(1).When("host", "Shop.test").When("header:X-Bulk", "*"))
	assert.Equal(t, []int{500, 500, 503, 500}, []int{r.status("GET /"), r.status("GET /", "X-Bulk: 1"), r.status("GET /", "X-Bulk: 1"), r.status("GET /")})
}
