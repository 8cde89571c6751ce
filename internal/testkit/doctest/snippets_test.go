package doctest

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/internal/testkit/gotool"
)

// routers is the module that has the third-party routers.
const routers = root + "/examples/routers"

func TestSnippetsCompile(t *testing.T) { compile(t, pages(t)) }

func TestReleasedSnippetsCompile(t *testing.T) {
	released := read(t, "testdata/released.md")
	for _, step := range blocks(read(t, root+"/CHANGELOG.md"), "diff") {
		released = upgrade(released, step)
	}
	compile(t, map[string]string{"released.md": released})
}

// upgrade replaces each run of lines that a diff removes with those that it adds,
// whatever their indentation.
func upgrade(text, diff string) string {
	var removed, added string
	for line := range strings.Lines(diff) {
		code := strings.TrimSpace(line[1:])
		if line[0] != '+' {
			removed += `[ \t]*` + regexp.QuoteMeta(code) + `\n`
		}
		if line[0] != '-' {
			added += code + "\n"
		}
	}
	return regexp.MustCompile("(?m)^"+removed).ReplaceAllLiteralString(text, added)
}

// blocks returns a page's fenced code in one language.
func blocks(page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?ms)^ *```"+language+"\n(.*?)^ *```$").FindAllStringSubmatch(page, -1) {
		indent := match[0][:strings.Index(match[0], "`")]
		found = append(found, regexp.MustCompile("(?m)^"+indent).ReplaceAllString(match[1], ""))
	}
	return found
}

// compile builds each Go snippet as a package of its own, through an overlay, so
// that nothing is written into the checkout.
func compile(t *testing.T, pages map[string]string) {
	ours, withRouters, dir := importable(t, root), importable(t, routers), t.TempDir()
	overlay, packages := map[string]string{}, map[string][]string{}
	for page, text := range pages {
		for i, snippet := range blocks(text, "go") {
			source, module := complete(t, snippet, ours, withRouters)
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
		gotool.Run(t, module, append([]string{"build", "-overlay", configFile, "-o", os.DevNull}, names...)...)
	}
}

// importable maps a package's name to its path: ours, and those that we import.
func importable(t *testing.T, dir string) map[string]string {
	const everyImport = `{{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}} {{.ImportPath}}`
	imports := strings.Fields(gotool.Run(t, dir, "list", "-f", everyImport, "./..."))
	paths := map[string]string{}
	for line := range strings.Lines(gotool.Run(t, dir, append([]string{"list", "-f", "{{.Name}} {{.ImportPath}}"}, imports...)...)) {
		name, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.Contains(path, "/internal/") {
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
