package weir_test

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
)

func TestAWarningIsGivenOnceAndGoesWithItsRule(t *testing.T) {
	var log strings.Builder
	kept, mended := weir.Flow("a").Named("kept").Concurrency(1), weir.Flow("b").Named("mended")
	g, err := weir.New(weir.WithRules(kept, mended.Concurrency(1)), weir.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))))
	require.NoError(t, err)
	defer g.Close()
	for _, rule := range []string{"kept", "mended", "", "kept"} {
		g.Warn(weir.Warning{Code: "odd", Rule: rule, Problem: "it is odd", Fix: "make it even"})
	}
	assert.Len(t, g.Snapshot().Warnings, 3)
	assert.Equal(t, 3, strings.Count(log.String(), `fix="make it even"`))

	require.NoError(t, g.SetRules(kept, mended.Concurrency(2)))
	var rules []string
	for _, w := range g.Snapshot().Warnings {
		rules = append(rules, w.Rule)
	}
	assert.Equal(t, []string{"kept", ""}, rules)
}

func TestWarningsAreBounded(t *testing.T) {
	g, err := weir.New(weir.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	defer g.Close()
	for i := range 1000 {
		g.Warn(weir.Warning{Code: "one", Rule: strconv.Itoa(i)})
	}
	assert.Len(t, g.Snapshot().Warnings, 10)
	for i := range 1000 {
		g.Warn(weir.Warning{Code: strconv.Itoa(i)})
	}
	assert.Len(t, g.Snapshot().Warnings, 100)
	assert.Zero(t, testing.AllocsPerRun(10, func() { g.Warn(weir.Warning{Code: "one"}) }))
}

func TestAParamThatSomeCallHasGivesNoWarning(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		g.passes(1, "seen", user("u"))
		g.passes(200, "seen")
		assert.Empty(t, g.Snapshot().Warnings)
		g.passes(10, "late")
		require.Len(t, g.Snapshot().Warnings, 1)
		assert.Contains(t, g.Snapshot().Warnings[0].Problem, `"user"`)
		g.passes(1, "late", user("u"))
		assert.Empty(t, g.Snapshot().Warnings)
	}, weir.Hotspot("seen", "user").TokenBucket(1, day), weir.Hotspot("late", "user").TokenBucket(1, day))
}

func TestAPatternThatCannotMatchIsReportedWhenItLoads(t *testing.T) {
	guarded(t, func(t *testing.T, g subject) {
		require.Len(t, g.Snapshot().Warnings, 1)
		assert.Equal(t, "write the method in upper case", g.Snapshot().Warnings[0].Fix)
	}, weir.Flow("post /login").TokenBucket(1, day))
}
