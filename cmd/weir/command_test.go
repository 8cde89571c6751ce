package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runToEnd runs a command line that ends by itself.
func runToEnd(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	t.Setenv("WEIR_REDIS_URL", "")
	var out, errOut strings.Builder
	status = run(t.Context(), console{strings.NewReader(stdin), &out, &errOut}, args)
	return status, out.String(), errOut.String()
}

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestEveryCommandHasHelp(t *testing.T) {
	_, overview, _ := runToEnd(t, "", "--help")
	for _, c := range commands() {
		assert.Contains(t, overview, c.summary)
		for _, args := range [][]string{{c.name, "--help"}, {c.name, "-h"}, {"help", c.name}} {
			status, out, _ := runToEnd(t, "", args...)
			assert.Equal(t, exitOK, status)
			assert.Contains(t, out, "Usage: weir "+c.name)
		}
	}
}

func TestWrongCommandLines(t *testing.T) {
	const upstream = "gateway --upstream http://127.0.0.1:1 "
	for line, want := range map[string]string{
		"": "Usage", "nonsense": "unknown command", "check": "no file", "import": "no file",
		"check a --nonsense": "not defined", "schema a": "unexpected argument",
		"gateway --rules a": "--upstream", "gateway --rules a --upstream localhost:1": "--upstream",
		upstream: "--rules", upstream + "--trusted-proxies 10/8": "a range such as",
		upstream + "--redis redis://:secret@127.0.0.1:x": "--redis",
	} {
		status, out, errOut := runToEnd(t, "", strings.Fields(line)...)
		assert.Equal(t, exitUsage, status, line)
		assert.Empty(t, out)
		assert.Contains(t, errOut, want)
		assert.NotContains(t, errOut, "secret")
	}
}

func TestCheck(t *testing.T) {
	good, bad := fileWith(t, "flow: [{resource: a, limit: 5, per: 1m}]"), fileWith(t, "flow:\n- {resource: a, per: 60}")
	status, out, _ := runToEnd(t, "", "check", good)
	assert.Equal(t, exitOK, status)
	assert.Contains(t, out, "a: admit 5 calls per 1m")

	status, out, errOut := runToEnd(t, "", "check", bad, bad+".missing", good, "--quiet")
	assert.Equal(t, exitFailure, status)
	assert.Empty(t, out)
	assert.Equal(t, 2, strings.Count(errOut, bad+": line 2: "))
	assert.Contains(t, errOut, bad+".missing")
}

func TestImportPrintsWhatCheckReads(t *testing.T) {
	status, out, errOut := runToEnd(t, `[{"resource": "a", "count": 1, "paramIdx": 0}]`, "import", "-")
	assert.Equal(t, exitOK, status)
	assert.Empty(t, errOut)
	status, _, _ = runToEnd(t, out, "check", "-")
	assert.Equal(t, exitOK, status)

	status, out, errOut = runToEnd(t, `[{"resource": "lost", "count": 1, "strategy": 2}, {"resource": "kept", "count": 1}]`, "import", "-")
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, errOut, `rule 1 ("lost"): left out`)
	assert.Contains(t, out, "kept")
	assert.NotContains(t, out, "lost")

	status, out, _ = runToEnd(t, "nonsense", "import", "-")
	assert.Equal(t, exitFailure, status)
	assert.Empty(t, out, "an empty set of rules would be valid")
}

func TestCheckWarns(t *testing.T) {
	odd := fileWith(t, `hotspot: [{resource: "post /login", param: ip, limit: 5, per: 1m}, {resource: /a, param: client_ip, limit: 5, per: 1m, limit_from: "query:n"}]`)
	status, _, errOut := runToEnd(t, "", "check", odd)
	assert.Equal(t, exitOK, status)
	assert.Contains(t, errOut, "write the method in upper case")
	assert.Contains(t, errOut, `write "ip"`)
	assert.Contains(t, errOut, `a client that sends "query:n" picks its own limit`)
	status, _, _ = runToEnd(t, "", "check", "--strict", odd)
	assert.Equal(t, exitFailure, status)
}
