package weirprom

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/cluster/memstore"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	path, err := exec.LookPath("promtool")
	if err != nil {
		path, err = exec.LookPath("../.tools/bin/promtool")
	}
	if err != nil && os.Getenv("WEIR_NO_SKIP") == "" {
		t.Skip("promtool is not on PATH: `make test` installs it")
	}
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// fullPage is a scrape that has every metric.
func fullPage(t *testing.T) string {
	guard := newGuard(t, weir.WithMaxResources(1), weir.WithStore(memstore.New()), weir.WithRules(
		weir.Hotspot("*", "user").SlidingLog(1, time.Hour).Shadow(),
		weir.Breaker("*").ErrorRatio(0.5),
		weir.Adaptive("*"), weir.Retry("*"), weir.Timeout("*", time.Hour),
	))
	call(t, guard, "api", weir.Failure)
	call(t, guard, "past the cap", weir.Ignored)
	guard.Warn(weir.Warning{Code: "no-requests"})
	snapshot := guard.Snapshot()
	for _, r := range snapshot.Resource("api").Rules {
		if r.Breaker != nil {
			r.Breaker.Dropping = 0.5
		}
		if r.Adaptive != nil {
			r.Adaptive.Limit = 10 // it takes a real queue to find one
		}
	}
	snapshot.Resource("api").Rules[0].Refunded = 1
	snapshot.Rules[0].Bans = 1
	snapshot.Rule("adaptive:*").Adaptive.Bottlenecks = []adaptive.Bottleneck{{Shed: []adaptive.Share{{Name: "api", Refusals: 1}}}}
	c := NewCollector(guard)
	c.snapshot = func() weir.Snapshot { return snapshot }
	text := page(t, c)
	require.Equal(t, len(c.descs), strings.Count(text, "# TYPE"))
	return text
}

func readFile(t *testing.T, name string) []byte {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return data
}

type query struct {
	Record string `yaml:"record"`
	Expr   string `yaml:"expr" json:"expr"`
	Legend string `yaml:"-" json:"legendFormat"`
}

type group struct {
	Name  string
	Rules []query
}

func panelQueries(t *testing.T) (queries []query) {
	var dashboard struct{ Panels []struct{ Targets []query } }
	require.NoError(t, json.Unmarshal(readFile(t, "grafana.json"), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		queries = append(queries, panel.Targets...)
	}
	return queries
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) { promtool(t, fullPage(t), "check", "metrics") }

func TestAlertsFireForFaultsOnly(t *testing.T) {
	promtool(t, "", "check", "rules", "alerts.yml")
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")
}

func TestPromtoolAcceptsThePanels(t *testing.T) {
	queries := panelQueries(t)
	for i, q := range queries {
		queries[i] = query{Record: "panel" + strconv.Itoa(i), Expr: strings.ReplaceAll(q.Expr, "$__rate_interval", "1m")}
	}
	data, err := yaml.Marshal(map[string][]group{"groups": {{"panels", queries}}})
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "panels.yml")
	require.NoError(t, os.WriteFile(file, data, 0o600))
	promtool(t, "", "check", "rules", file)
}

func TestQueriesUseWhatIsExposed(t *testing.T) {
	var (
		selector = regexp.MustCompile(`(weir_\w+)(?:\{([^}]*)\})?`)
		matcher  = regexp.MustCompile(`(\w+)(=~|!=|=)("[^"]*")`)
		grouping = regexp.MustCompile(`(?:by|on) \(([^)]*)\)|\{\{(\w+)\}\}`)
	)
	exposed := map[string]string{} // each metric's labels, as text
	for line := range strings.Lines(fullPage(t)) {
		if m := selector.FindStringSubmatch(line); !strings.HasPrefix(line, "#") {
			exposed[m[1]] += `,job="",instance="",` + m[2]
		}
	}
	var alerts struct{ Groups []group }
	require.NoError(t, yaml.Unmarshal(readFile(t, "alerts.yml"), &alerts))
	for _, q := range slices.Concat(alerts.Groups[0].Rules, panelQueries(t)) {
		var labels string
		for _, s := range selector.FindAllStringSubmatch(q.Expr, -1) {
			require.Contains(t, exposed, s[1], q.Expr)
			labels += exposed[s[1]]
			for _, m := range matcher.FindAllStringSubmatch(s[2], -1) {
				if m[2] == "=~" {
					m[3] = "" // a variable of the dashboard
				}
				assert.Contains(t, exposed[s[1]], ","+m[1]+"="+m[3], q.Expr)
			}
		}
		require.NotEmpty(t, labels, q.Expr)
		for _, m := range grouping.FindAllStringSubmatch(q.Expr+q.Legend, -1) {
			for label := range strings.SplitSeq(m[1]+m[2], ", ") {
				assert.Contains(t, labels, ","+label+"=", q.Expr)
			}
		}
	}
	for _, name := range regexp.MustCompile(`weir_\w+`).FindAllString(string(readFile(t, "grafana.json")), -1) {
		assert.Contains(t, exposed, name, "in a variable of the dashboard")
	}
}
