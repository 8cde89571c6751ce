package dirstore_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/cluster/storetest"
	"github.com/weir-go/weir/cmd/weir/internal/dirstore"
	"github.com/weir-go/weir/fleetrules"
	"github.com/weir-go/weir/rulefile"
)

func open(t *testing.T, dir string) *dirstore.Store {
	store, err := dirstore.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func write(t *testing.T, store cluster.Store, base cluster.Version) cluster.Version {
	version, err := fleetrules.Write(t.Context(), store, base, "a\nnote", weir.Flow("a").Concurrency(int(base.Number)+1))
	require.NoError(t, err)
	return version
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) cluster.Store { return open(t, t.TempDir()) })
}

func TestHistorySurvivesReopening(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new [dir]")
	first := open(t, dir)
	var version cluster.Version
	for range cluster.MaxHistory + 3 {
		version = write(t, first, version)
	}
	_, err := dirstore.Open(dir)
	require.ErrorContains(t, err, "another server")
	require.NoError(t, first.Close())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "partial"), []byte("# weir {"), 0o600))

	second := open(t, dir)
	history, err := second.RulesHistory(t.Context())
	require.NoError(t, err)
	require.Len(t, history, cluster.MaxHistory)
	assert.Equal(t, version, history[0].Version)
	assert.Equal(t, "a\nnote", history[0].Note)
	write(t, second, version)

	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, files, cluster.MaxHistory+1, "the revisions and the lock")
	rules, err := rulefile.Load(filepath.Join(dir, "rules-0000000036.yaml"))
	require.NoError(t, err)
	assert.Equal(t, 36, rules.Flow[0].Limit)
}

func TestEditThatCannotBeSavedIsNotShown(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	saved := write(t, store, cluster.Version{})
	require.NoError(t, os.Mkdir(filepath.Join(dir, "partial"), 0o700))
	_, err := store.PutRules(t.Context(), cluster.Edit{Base: saved})
	require.ErrorContains(t, err, "saving the rules")
	current, err := store.RulesVersion(t.Context())
	require.NoError(t, err)
	assert.Equal(t, saved, current)
}

func TestDamagedFileIsNamed(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	write(t, store, cluster.Version{})
	require.NoError(t, store.Close())
	path := filepath.Join(dir, "rules-0000000001.yaml")
	whole, err := os.ReadFile(path)
	require.NoError(t, err)

	for text, want := range map[string]string{
		"":                           "is not as the server saved it",
		string(whole[:len(whole)-3]): "is not as the server saved it",
		strings.Replace(string(whole), `"format":1`, `"format":2`, 1): "has format 2",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := dirstore.Open(dir)
		assert.ErrorContains(t, err, path+" "+want)
	}
}
