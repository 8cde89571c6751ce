// Package doctest keeps the manual true: its Go snippets compile, and its links
// lead somewhere.
package doctest

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root = "../../.."
	// routers is the module that has the third-party routers.
	routers = root + "/examples/routers"
)

func pages(t *testing.T) map[string]string {
	files, err := filepath.Glob(root + "/docs/*.md")
	require.NoError(t, err)
	texts := map[string]string{}
	for _, file := range append(files, root+"/README.md") {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		texts[filepath.Clean(file)] = string(text)
	}
	return texts
}

func goCommand(t *testing.T, dir string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// importable maps a package's name to its path: ours, and those that we import.
func importable(t *testing.T, dir string) map[string]string {
	paths := map[string]string{}
	list := goCommand(t, dir, "list", "-f", `{{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}} {{.ImportPath}}`, "./...")
	for line := range strings.Lines(goCommand(t, dir, append([]string{"list", "-f", "{{.Name}} {{.ImportPath}}"}, strings.Fields(list)...)...)) {
		if name, path, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.Contains(path, "/internal/") {
			paths[name] = path
		}
	}
	return paths
}

// complete makes a file of a snippet, and says which module it compiles in.
func complete(t *testing.T, snippet string, ours, withRouters map[string]string) (source, module string) {
	if strings.HasPrefix(snippet, "package ") {
		return snippet, root
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", "package snippet\n"+snippet, 0)
	require.NoError(t, err, snippet)
	source, module = "package snippet\n", root
	imported := map[string]bool{}
	for node := range ast.Preorder(file) {
		selector, _ := node.(*ast.SelectorExpr)
		if selector == nil {
			continue
		}
		// Obj is inexact, but enough to tell a local name from a package.
		if id, _ := selector.X.(*ast.Ident); id != nil && id.Obj == nil && !imported[id.Name] {
			imported[id.Name] = true
			path := ours[id.Name]
			if path == "" {
				path, module = withRouters[id.Name], routers
			}
			require.NotEmpty(t, path, "no package is named %s, in:\n%s", id.Name, snippet)
			source += fmt.Sprintf("import %q\n", path)
		}
	}
	return source + snippet, module
}

func TestSnippetsCompile(t *testing.T) {
	ours, withRouters, dir := importable(t, root), importable(t, routers), t.TempDir()
	overlay, packages := map[string]string{}, map[string][]string{}
	for page, text := range pages(t) {
		for i, block := range regexp.MustCompile("(?ms)^```go\n(.*?)^```$").FindAllStringSubmatch(text, -1) {
			source, module := complete(t, block[1], ours, withRouters)
			name := fmt.Sprintf("%s-%d", filepath.Base(page), i+1)
			place, err := filepath.Abs(filepath.Join(module, name, "snippet.go"))
			require.NoError(t, err)
			overlay[place] = filepath.Join(dir, name)
			require.NoError(t, os.WriteFile(overlay[place], []byte(source), 0o600))
			packages[module] = append(packages[module], "./"+name)
		}
	}
	require.NotEmpty(t, packages[root])
	config, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	require.NoError(t, err)
	configFile := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(configFile, config, 0o600))
	for module, names := range packages {
		goCommand(t, module, append([]string{"build", "-overlay", configFile, "-o", os.DevNull}, names...)...)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	texts := pages(t)
	for page, text := range texts {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`").ReplaceAllString(text, "code")
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(prose, -1) {
			target := page
			if link[1] != "" {
				target = path.Join(path.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && link[2] != "" {
				heading := `(?mi)^#+ \W*` + strings.ReplaceAll(regexp.QuoteMeta(link[2]), "-", `\W+`) + `\W*$`
				assert.True(t, regexp.MustCompile(heading).MatchString(strings.ReplaceAll(texts[target], "'", "")), "%s links to %s", page, link[0])
			}
		}
	}
}
