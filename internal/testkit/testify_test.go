package testkit

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Before testify 1.10, a require that fails on a CollectT panics in place of trying
// again. Such a test passes until the day that its first try is too early.
func TestNoRequireUnderEventually(t *testing.T) {
	files := token.NewFileSet()
	require.NoError(t, filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && requiresOnCollectT(call) {
				t.Errorf("%s: use assert with a CollectT", files.Position(call.Pos()))
			}
		}
		return nil
	}))
}

func requiresOnCollectT(call *ast.CallExpr) bool {
	if !strings.HasPrefix(types.ExprString(call.Fun), "require.") || len(call.Args) == 0 {
		return false
	}
	t, _ := call.Args[0].(*ast.Ident)
	if t == nil || t.Obj == nil {
		return false
	}
	param, _ := t.Obj.Decl.(*ast.Field)
	return param != nil && types.ExprString(param.Type) == "*assert.CollectT"
}
