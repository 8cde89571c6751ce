package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard"
	"github.com/weir-go/weir/dashboard/internal/rulebook"
)

func TestEditDisableDeleteAndRollBack(t *testing.T) {
	guard := newGuard(t, weir.WithRules(weir.Flow("a").SlidingLog(2, time.Hour).Named("a")))
	c := client{t, dashboard.Handler(guard, dashboard.WithEdits())}
	assert.Equal(t, 2, calls(t, guard, 9, "a"))

	f := c.form("a")
	f.Fields["limit"] = 5
	c.want(http.StatusOK, http.MethodPut, rulePath("a"), f)
	assert.Equal(t, 3, calls(t, guard, 9, "a"))
	c.want(http.StatusConflict, http.MethodPut, rulePath("a"), f)
	c.want(http.StatusConflict, http.MethodDelete, rulePath("a")+"&tag="+f.Tag, nil)

	f = c.form("a")
	f.Fields["disabled"] = true
	c.want(http.StatusOK, http.MethodPut, rulePath("a"), f)
	assert.Equal(t, 9, calls(t, guard, 9, "a"))
	stale := get[rulebook.Preview](c, "/api/rollback?number=1")
	c.want(http.StatusOK, http.MethodDelete, rulePath("a")+"&tag="+c.form("a").Tag, nil)
	c.add("access", fields{"resource": "b", "param": "user", "allow": []string{"ann"}})
	assert.Zero(t, calls(t, guard, 1, "b"))

	c.rollBack(http.StatusConflict, stale.Base, 1)
	preview := get[rulebook.Preview](c, "/api/rollback?number=1")
	require.Len(t, preview.Differences, 2)
	assert.Contains(t, preview.Differences[0].To, "admit 2 calls")
	assert.Empty(t, preview.Differences[1].To)
	c.rollBack(http.StatusOK, preview.Base, 1)
	assert.Equal(t, 1, calls(t, guard, 1, "b"))
	assert.Equal(t, []string{"Roll back to revision 1", "Add access:b:user", "Delete a", "Disable a", "Edit a", "Set by the program"}, c.notes())
}

func TestFaultsNameTheirField(t *testing.T) {
	guard := newGuard(t, weir.WithRules(weir.Flow("a").Concurrency(1)))
	require.NoError(t, guard.Source("file").Set("", weir.Breaker("b").ErrorCount(1)))
	c := client{t, dashboard.Handler(guard, dashboard.WithEdits())}
	add := func(kind string, f fields) map[string]string {
		return c.faults(http.MethodPost, "/api/rule", form{Kind: kind, Fields: f})
	}
	faults := add("flow", fields{"limit": -1, "per": "10"})
	assert.Contains(t, faults["resource"], "missing")
	assert.Contains(t, faults["limit"], "is -1")
	assert.Contains(t, faults["per"], "unit")
	assert.Contains(t, add("flow", fields{"resource": "a", "algorithm": "concurrency", "limit": 2})["name"], "two rules")
	assert.Contains(t, add("breaker", fields{"resource": "b", "error_count": 2})["name"], `source "file"`)

	c.want(http.StatusNotFound, http.MethodPut, rulePath("breaker:b"), c.form("breaker:b"))
	assert.Len(t, c.notes(), 1)
	assert.Len(t, c.rules().Rules, 2)
}

func TestEditorsAndTheProgramLoseNothing(t *testing.T) {
	guard := newGuard(t)
	c := client{t, dashboard.Handler(guard, dashboard.WithEdits())}
	assert.Empty(t, c.rules().Rules)
	require.NoError(t, guard.SetRules(weir.Flow("program").Concurrency(1)))
	var editors sync.WaitGroup
	for i := range 12 {
		editors.Go(func() {
			f := form{Kind: "flow", Fields: fields{"resource": fmt.Sprint(i), "limit": 1, "per": "1s"}}
			assert.Equal(t, http.StatusOK, c.send(http.MethodPost, "/api/rule", f).Code)
		})
	}
	editors.Wait()
	assert.Len(t, guard.Snapshot().Rules, 13)
}

func TestSecretsAreMaskedAndSurviveAnEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		long := "SECRET" + strings.Repeat("x", 100) // masks cover only the start
		guard := newGuard(t, weir.WithPublicParams("header:Plan"), weir.WithRules(
			weir.Hotspot("a", "header:Key").TokenBucket(1, time.Hour).Override(long+"1", 11).Override(long+"2", 22).
				LimitBy("cookie:tier", map[string]int{"SECRET-tier": 3}).Named("hot"),
			weir.Access("a", "query:key").Deny("SECRET-a", "SECRET-b").Named("list"),
			weir.Access("b", "header:Plan").Allow(long[6:]).Named("public"),
		))
		c := client{t, dashboard.Handler(guard, dashboard.WithEdits())}
		calls(t, guard, 5, "a", weir.Param("header:Key", "SECRET-caller"))
		time.Sleep(3 * time.Second)
		before := guard.Source(weir.CodeSource).Rules()

		hot, list := c.form("hot"), c.form("list")
		hot.Fields["limit"] = 2
		c.want(http.StatusOK, http.MethodPut, rulePath("hot"), hot)
		denied := list.Fields["deny"].([]any)
		list.Fields["deny"] = []any{denied[1], "SECRET-c"}
		c.want(http.StatusOK, http.MethodPut, rulePath("list"), list)
		after := guard.Source(weir.CodeSource).Rules()
		assert.Equal(t, before.Hotspot[0].Overrides, after.Hotspot[0].Overrides)
		assert.Equal(t, before.Hotspot[0].Limits, after.Hotspot[0].Limits)
		assert.Equal(t, []string{"SECRET-b", "SECRET-c"}, after.Access[0].Deny)
		assert.Equal(t, []any{long[6:]}, c.form("public").Fields["allow"])

		require.NotEmpty(t, c.overview().Keys)
		for _, path := range []string{"/api/overview", "/api/rules", "/api/rollback?number=1", rulePath("hot"), rulePath("list")} {
			assert.NotContains(t, string(c.want(http.StatusOK, http.MethodGet, path, nil)), "SECRET", path)
		}

		list = c.form("list")
		list.Fields["param"] = "user"
		assert.Contains(t, c.faults(http.MethodPut, rulePath("list"), list)["deny"], "not secret", "a public param would show them")
		list.Fields["param"], list.Fields["name"] = "query:key", "copy"
		assert.Contains(t, c.faults(http.MethodPost, "/api/rule", list)["deny"], "want the value itself")
		hot = c.form("hot")
		hot.Fields["overrides"].(fields)[long+"1"] = 5
		assert.Contains(t, c.faults(http.MethodPut, rulePath("hot"), hot)["overrides"], "want it once")
	})
}

func TestTheDefaultRefusalSurvivesEditsAndShowsInADifference(t *testing.T) {
	limit := weir.Flow("a").Concurrency(1).Named("a")
	guard := newGuard(t, weir.WithRules(limit, weir.RefuseWith(weir.Response{Status: 420})))
	c := client{t, dashboard.Handler(guard, dashboard.WithEdits())}
	c.want(http.StatusOK, http.MethodDelete, rulePath("a")+"&tag="+c.form("a").Tag, nil)
	assert.Equal(t, weir.Rules{Refusal: &weir.Response{Status: 420}}, guard.Source(weir.CodeSource).Rules())

	require.NoError(t, guard.SetRules(limit, weir.RefuseWith(weir.Response{Status: 503})))
	preview := get[rulebook.Preview](c, "/api/rollback?number=1")
	require.Equal(t, 1, preview.Count)
	assert.Equal(t, []rulebook.FieldChange{{Field: "status", From: "503", To: "420"}}, preview.Differences[0].Fields)
}
