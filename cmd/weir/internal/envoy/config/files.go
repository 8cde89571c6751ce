package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	maxBytes       = 16 << 20
	maxEntries     = 10_000
	maxFolderDepth = 8
)

// File is one config file. It is plain data.
type File struct {
	Name string
	Data []byte
}

// Read returns a file, or those under a folder in order of name, whatever their
// extensions. It follows symbolic links. It always skips names that start with two
// dots, under which Kubernetes keeps a second copy of a ConfigMap.
func Read(path string, ignoreDotFiles bool) ([]File, error) {
	w := walker{skip: ".."}
	if ignoreDotFiles {
		w.skip = "."
	}
	err := w.visit(path, 0)
	return w.files, err
}

type walker struct {
	skip    string
	files   []File
	entries int
	bytes   int64
}

func (w *walker) visit(path string, depth int) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	w.entries++
	switch {
	case w.entries > maxEntries || depth > maxFolderDepth:
		return fmt.Errorf("%s: want at most %d files, in folders at most %d deep", path, maxEntries, maxFolderDepth)
	case info.IsDir():
		return w.visitFolder(path, depth)
	case !info.Mode().IsRegular(): // opening a pipe would hang
		return fmt.Errorf("%s is not a regular file", path)
	case w.bytes+info.Size() > maxBytes:
		return fmt.Errorf("%s: want at most %d MB of config in all", path, maxBytes>>20)
	}
	data, err := os.ReadFile(path)
	w.files, w.bytes = append(w.files, File{path, data}), w.bytes+info.Size()
	return err
}

func (w *walker) visitFolder(path string, depth int) error {
	entries, err := os.ReadDir(path)
	for i := 0; err == nil && i < len(entries); i++ {
		if name := entries[i].Name(); !strings.HasPrefix(name, w.skip) {
			err = w.visit(filepath.Join(path, name), depth+1)
		}
	}
	return err
}
