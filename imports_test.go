package weir_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/testkit/gotool"
)

const module = "github.com/weir-go/weir"

func TestCoreLinksNoAdapter(t *testing.T) {
	assert.NotRegexp(t, "redis|grpc|yaml|prometheus|opentelemetry|envoy", gotool.Run(t, ".", "list", "-deps", "."))
}

// layers reads the table in docs/architecture.md: the row of each package or tree.
func layers(t *testing.T) map[string]int {
	page, err := os.ReadFile("docs/architecture.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Layers\n")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := map[string]int{}
	for row, cells := range regexp.MustCompile(`(?m)^\|[^|]*\|([^|]*)\|`).FindAllStringSubmatch(section, -1) {
		for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cells[1], -1) {
			rows[name[1]] = row
		}
	}
	return rows
}

func TestImportsPointDownTheLayers(t *testing.T) {
	rows, used := layers(t), map[string]bool{}
	rowOf := func(path string) int {
		name := strings.TrimPrefix(strings.TrimPrefix(path, module+"/"), "github.com/weir-go/")
		for tree := name; rows[name] == 0; name = tree + "/..." {
			if name == tree+"/..." {
				cut := strings.LastIndex(tree, "/")
				require.True(t, cut > 0, "docs/architecture.md puts %s in no layer", path)
				tree = tree[:cut]
			}
		}
		used[name] = true
		return rows[name]
	}
	for line := range strings.Lines(gotool.Run(t, ".", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		paths := strings.Fields(line)
		row := rowOf(paths[0])
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) {
				assert.GreaterOrEqual(t, rowOf(imported), row, "%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
	for name := range rows {
		assert.True(t, used[name], "docs/architecture.md lists %s, which is no package", name)
	}
}
