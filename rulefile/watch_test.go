package rulefile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/rulefile"
)

// watched is a guard that follows a real file, on synctest's clock.
type watched struct {
	*testing.T
	guard   *weir.Guard
	path    string
	watcher *rulefile.Watcher
}

func limited(limit int) []byte {
	return fmt.Appendf(nil, "flow:\n  - resource: a\n    per: 1d\n    limit: %d\n", limit)
}

func watching(t *testing.T, test func(*watched)) {
	synctest.Test(t, func(t *testing.T) {
		guard, err := weir.New()
		require.NoError(t, err)
		defer guard.Close()
		w := &watched{T: t, guard: guard, path: filepath.Join(t.TempDir(), "rules.yaml")}
		defer func() {
			if w.watcher != nil {
				assert.NoError(t, w.watcher.Close())
			}
		}()
		test(w)
	})
}

func (w *watched) write(path string, data []byte) {
	require.NoError(w, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w, os.WriteFile(path, data, 0o600))
}

func (w *watched) start() {
	var err error
	w.watcher, err = rulefile.Watch(w.guard, w.path)
	require.NoError(w, err)
}

// expect lets a second pass.
func (w *watched) expect(limit int, failure string) {
	w.Helper()
	time.Sleep(time.Second)
	synctest.Wait()
	assert.Equal(w, limit, w.guard.Source(rulefile.SourceName(w.path)).Rules().Flow[0].Limit)
	for _, source := range w.guard.Snapshot().Sources {
		if source.Name != weir.CodeSource {
			assert.Contains(w, source.Error, failure)
			assert.Equal(w, failure == "", source.Error == "", source.Error)
		}
	}
}

func TestWatchNeedsAValidFile(t *testing.T) {
	watching(t, func(w *watched) {
		_, err := rulefile.Watch(w.guard, w.path)
		require.ErrorIs(w, err, os.ErrNotExist)
		_, err = rulefile.Watch(w.guard, filepath.Dir(w.path))
		require.ErrorContains(w, err, "not a regular file")
		w.write(w.path, nil)
		_, err = rulefile.Watch(w.guard, w.path)
		require.ErrorContains(w, err, "rules.yaml: line 1: the file is empty")
	})
}

func TestWatchKeepsTheLastGoodRules(t *testing.T) {
	watching(t, func(w *watched) {
		w.write(w.path, limited(1))
		w.start()
		w.write(w.path, limited(-1))
		w.expect(1, "line 4")
		w.write(w.path, nil)
		w.expect(1, "empty")
		w.write(w.path, limited(1))
		w.expect(1, "")
		require.NoError(w, os.RemoveAll(filepath.Dir(w.path)))
		w.expect(1, "rules.yaml")
		w.write(w.path, limited(2))
		w.expect(2, "")

		version := w.guard.Version()
		w.write(w.path, limited(2))
		time.Sleep(time.Minute)
		assert.Equal(w, version, w.guard.Version(), "the same text is no change")

		require.NoError(w, w.watcher.Close())
		w.write(w.path, limited(3))
		w.expect(2, "")
	})
}

func TestWatchFollowsRenames(t *testing.T) {
	watching(t, func(w *watched) {
		w.write(w.path, limited(1))
		w.start()
		for limit := 2; limit <= 3; limit++ {
			w.write(w.path+".new", limited(limit))
			require.NoError(w, os.Rename(w.path+".new", w.path))
			w.expect(limit, "")
		}
	})
}

func TestWatchFollowsAConfigMap(t *testing.T) {
	watching(t, func(w *watched) {
		in := func(name string) string { return filepath.Join(filepath.Dir(w.path), name) }
		require.NoError(w, os.Symlink("..data/rules.yaml", w.path))
		for limit := 1; limit <= 3; limit++ {
			w.write(in(fmt.Sprintf("..%d/rules.yaml", limit)), limited(limit))
			require.NoError(w, os.Symlink(fmt.Sprint("..", limit), in("..data_tmp")))
			require.NoError(w, os.Rename(in("..data_tmp"), in("..data")))
			require.NoError(w, os.RemoveAll(in(fmt.Sprint("..", limit-1))))
			if limit == 1 {
				w.start()
			}
			w.expect(limit, "")
		}
	})
}

func TestRewritesLetNoCallPass(t *testing.T) {
	const harmless, denyAll = "flow:\n  - {resource: b, limit: 1, per: 1s}\n", "  - {resource: a, limit: 0, per: 1s}\n"
	watching(t, func(w *watched) {
		w.write(w.path, []byte(harmless+denyAll))
		w.start()
		for i := range 200 {
			for _, text := range []string{"", harmless, harmless + denyAll} {
				w.write(w.path, []byte(text))
				time.Sleep(time.Duration(i) * time.Millisecond)
				_, err := w.guard.Entry(w.Context(), "a")
				require.ErrorIs(w, err, weir.ErrBlocked)
			}
		}
	})
}

func TestStalledWriterIsWaitedFor(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells when a writer closes a file")
	}
	for _, deleteFirst := range []bool{false, true} {
		watching(t, func(w *watched) {
			w.write(w.path, limited(1))
			w.start()
			if deleteFirst {
				require.NoError(w, os.Remove(w.path))
			}
			file, err := os.Create(w.path)
			require.NoError(w, err)
			text := limited(25)
			_, err = file.Write(text[:len(text)-2]) // valid, with a limit of 2
			require.NoError(w, err)
			w.expect(1, "")
			time.Sleep(time.Minute)
			w.expect(1, "still being written")

			_, err = file.Write(text[len(text)-2:])
			require.NoError(w, err)
			require.NoError(w, file.Close())
			w.expect(25, "")
		})
	}
}

func TestAFileThatLooksCutShortIsHeldBack(t *testing.T) {
	const second = "  - {resource: b, limit: 1, per: 1s}\n"
	watching(t, func(w *watched) {
		w.write(w.path, append(limited(1), second...))
		w.start()
		text := limited(25)
		w.write(w.path, text[:len(text)-2])
		w.expect(1, "middle of a line")
		w.write(w.path, fmt.Appendf(nil, "#%200s", "\n"+string(text[:len(text)-1])))
		w.expect(25, "")
		w.write(w.path, text) // a rule deleted in an editor
		w.expect(25, "")
		w.write(w.path, fmt.Appendf(nil, "#%4095s", "\n"+string(text[:len(text)-2])))
		w.expect(25, "middle of a line")

		w.write(w.path, append(limited(3), second+"... # end\r\n"...))
		w.expect(3, "")
		w.write(w.path, limited(4))
		w.expect(3, `its last line, "..."`)
		w.write(w.path, append(limited(4), "..."...))
		w.expect(4, "")
	})
}

func TestWhatAStalledWriterLeavesIsHeldBack(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells when a writer closes a file")
	}
	watching(t, func(w *watched) {
		w.write(w.path, append(limited(1), "  - {resource: b, limit: 1, per: 1s}\n"...))
		w.start()
		file, err := os.Create(w.path)
		require.NoError(w, err)
		_, err = file.Write(limited(2))
		require.NoError(w, err)
		time.Sleep(2 * time.Second)
		require.NoError(w, file.Close())
		w.expect(1, "its writer stalled")

		file, err = os.OpenFile(w.path, os.O_WRONLY, 0) // as touch does
		require.NoError(w, err)
		require.NoError(w, file.Close())
		w.expect(2, "")
	})
}

// BusyBox's touch opens no file.
func TestATouchThatOnlySetsTheTimeReleasesAFile(t *testing.T) {
	watching(t, func(w *watched) {
		w.write(w.path, append(limited(1), "  - {resource: b, limit: 1, per: 1s}\n"...))
		w.start()
		file, err := os.Create(w.path)
		require.NoError(w, err)
		_, err = file.Write(limited(2))
		require.NoError(w, err)
		time.Sleep(2 * time.Second)
		require.NoError(w, file.Close())
		time.Sleep(time.Second)
		require.NoError(w, os.Chtimes(w.path, time.Now(), time.Now()))
		w.expect(2, "")
	})
}

// Linux reports a change of the modification time alone as a write, with no close.
func TestACopyThatKeepsItsTimeApplies(t *testing.T) {
	watching(t, func(w *watched) {
		w.write(w.path, limited(1))
		w.start()
		w.write(w.path, limited(2))
		require.NoError(w, os.Chtimes(w.path, time.Time{}, time.Now()))
		w.expect(2, "")
	})
}
