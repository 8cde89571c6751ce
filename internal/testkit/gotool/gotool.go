// Package gotool runs the go command for tests.
package gotool

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Run runs go in a directory and returns its standard output. Standard error
// only explains a failure: it also carries progress, such as "go: downloading".
func Run(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	require.NoError(tb, err, "go %s\n%s", strings.Join(args, " "), &stderr)
	return string(stdout)
}
