package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster/driver"
	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
)

func parse(text string) (*Config, error) { return Parse([]File{{"a.yaml", []byte(text)}}, false) }

func entries(text string) (all []rls.Entry) {
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		all = append(all, rls.Entry{Key: key, Value: value})
	}
	return all
}

func TestMatching(t *testing.T) {
	c, err := parse(`
domain: d
descriptors:
  - {key: k, rate_limit: &limit {unit: day, requests_per_unit: 1}, descriptors: [{key: n, rate_limit: *limit}]}
  - {key: k, value: exact, rate_limit: *limit}
  - {key: k, value: "a*b*c", rate_limit: *limit}
  - {key: k, value: "a*", share_threshold: yes, rate_limit: *limit, descriptors: [{key: n, detailed_metric: true, rate_limit: *limit}]}
  - {key: v, value_to_metric: true, descriptors: [{key: n, rate_limit: *limit}]}
  - {key: port, value: 80, rate_limit: *limit}`)
	require.NoError(t, err)
	for descriptor, want := range map[string][3]string{
		"k=x":         {"d.k", "d_k_x"},
		"k=exact":     {"d.k_exact", "d_k_exact"},
		"k=x n=1":     {"d.k.n", "d_k_x_n_1"},
		"k=exact n=1": {}, // there is no going back to the bare key
		"k=x n=1 z=1": {},
		"k=a1b2c":     {"d.k_a*b*c", "d_k_a1b2c"},
		"k=abc":       {"d.k_a*b*c", "d_k_abc"},
		"k=acb":       {"d.k_a*", "d_k_a*"},
		"k=a9 n=1":    {"d.k_a*.n", "d_k_a*_n_1", "d.k_a*.n_1"},
		"v=1":         {},
		"v=1 n=2":     {"d.v.n", "d_v_1_n_2", "d.v_1.n"},
		"port=80":     {"d.port_80", "d_port_80"},
		"port=81":     {},
		"":            {},
	} {
		var got [3]string
		if m := c.Domain("d").Match(entries(descriptor)); m.Limit != nil {
			got = [3]string{m.Limit.Path, m.Key, m.Metric}
		}
		assert.Equal(t, want, got, descriptor)
	}
}

func TestFaultsNameTheirCause(t *testing.T) {
	limit := func(text string) string { return "{domain: d, descriptors: [{key: k, rate_limit: {" + text + "}}]}" }
	for text, want := range map[string]string{
		"":                                       "a.yaml: there is no domain",
		"domain: d\nlimits: 1":                   `line 2: the key "limits" is unknown`,
		"{domain: d, descriptors: [{value: v}]}": "descriptor 1 has no key",
		"{domain: d, descriptors: [{key: a_b}, {key: a, value: b}]}":  "d.a_b is there twice",
		"{domain: d, descriptors: [{key: k, share_threshold: true}]}": "want a value with a *",
		"{domain: d, descriptors: &a [{key: k, descriptors: *a}]}":    "contains itself",
		limit("requests_per_unit: 1"):                                 `d.k: unit is ""`,
		limit("unit: day, unlimited: true"):                           "unlimited is set",
		limit("unit: day, requests_per_unit: 1.5"):                    "want a whole number",
		limit("unit: day, requests_per_unit: -1"):                     "want a whole number",
		limit("unit: day, requests_per_unit: 4294967296"):             "want a whole number",
		limit("unit: day, name: a, replaces: [{name: a}]"):            "want that of another limit",
		limit("unit: day, algorithm: concurrency"):                    `algorithm is "concurrency"`,
		limit("unit: day, requests_per_unit: 1, burst: 2"):            "burst",
	} {
		_, err := parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestWhatTheOriginalIgnoresLoadsWithAWarning(t *testing.T) {
	c, err := parse(`domain: d
descriptors:
  - key: k
    rate_limit:
      unit: day
      unit: hour
      shadow_mode: true
---
domain: e`)
	require.NoError(t, err)
	assert.Equal(t, rls.Hour, c.Limits[0].Unit)
	assert.ElementsMatch(t, []string{
		`a.yaml: line 6: "unit" replaces the one on line 5`, "a.yaml: line 7: shadow_mode does nothing at this level",
		"a.yaml: line 8: only a file's first document is read",
	}, c.Warnings)
}

func TestADomainInTwoFilesNeedsMerging(t *testing.T) {
	files := []File{
		{"a", []byte("{domain: d, descriptors: [{key: a, rate_limit: {unit: day}}]}")},
		{"b", []byte("{domain: d, descriptors: [{key: b, rate_limit: {unit: day}}]}")},
	}
	_, err := Parse(files, false)
	require.ErrorContains(t, err, "MERGE_DOMAIN_CONFIG")
	c, err := Parse(files, true)
	require.NoError(t, err)
	assert.NotNil(t, c.Domain("d").Match(entries("a=1")).Limit)
	assert.NotNil(t, c.Domain("d").Match(entries("b=1")).Limit)
}

func TestAConfigMapIsReadOnce(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "..2027"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "..2027", "config"), []byte("domain: d"), 0o600))
	require.NoError(t, os.Symlink("..2027", filepath.Join(dir, "..data")))
	require.NoError(t, os.Symlink("..data/config", filepath.Join(dir, "config")))
	files, err := Read(dir, false)
	require.NoError(t, err)
	assert.Equal(t, []File{{filepath.Join(dir, "config"), []byte("domain: d")}}, files)

	require.NoError(t, os.Symlink(".", filepath.Join(dir, ".loop")))
	_, err = Read(dir, true)
	require.NoError(t, err)
	_, err = Read(dir, false)
	assert.ErrorContains(t, err, "deep")
}

// FuzzParse checks that whatever loads is a limit that a store can run.
func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("testdata/shop.yaml")
	require.NoError(f, err)
	f.Add(string(sample), "plan=free user=a")
	f.Add("{domain: shop, descriptors: [{key: '*', metadata: {a: [1]}, rate_limit: {unit: year, requests_per_unit: 4294967295}}]}", "a=b")
	f.Fuzz(func(t *testing.T, text, descriptor string) {
		c, err := parse(text)
		if err != nil {
			return
		}
		for _, l := range c.Limits {
			if !l.Unlimited {
				require.NoError(t, driver.Validate([]driver.Op{{Verb: driver.Charge, Key: "k", Limit: l.Rate}}))
			}
		}
		if d := c.Domain("shop"); d != nil {
			m := d.Match(entries(descriptor))
			require.Equal(t, m.Limit == nil, m.Key == "")
		}
	})
}
