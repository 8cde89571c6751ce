package main

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/httpstore"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/rulefile"
)

func TestServerOpensTheReleasedDirectory(t *testing.T) {
	const stored = "../../internal/testkit/compat/testdata/stored/"
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(stored+"server")))
	server := startServer(t, "--data", dir)
	store, err := httpstore.New([]string{server.url}, adminToken)
	require.NoError(t, err)

	everyField, err := rulefile.Load(stored + "rules.yaml")
	require.NoError(t, err)
	current, err := fleetrules.Read(t.Context(), store, fleetrules.Current)
	require.NoError(t, err)
	assert.Equal(t, fleetrules.Revision{
		Version: cluster.Version{Number: 3, ID: "EAKN5MRQUTS3WT5EC3MOOQQVT6"},
		Saved:   time.Date(2027, 1, 2, 14, 42, 53, 759145651, time.UTC),
		Note:    "Roll back to revision 1", Rules: everyField,
	}, current)

	history, err := store.RulesHistory(t.Context())
	require.NoError(t, err)
	require.Len(t, history, 3)
	assert.Equal(t, `café "two"`, history[1].Note)

	version, err := fleetrules.Rollback(t.Context(), store, current.Version, 2)
	require.NoError(t, err)
	assert.EqualValues(t, 4, version.Number)
	_, text := server.send(http.MethodGet, "/rules", "")
	assert.Contains(t, text, "resource: second")
}
