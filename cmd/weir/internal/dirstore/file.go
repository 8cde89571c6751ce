package dirstore

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/weir-go/weir/cluster"
)

const (
	format = 1
	// The first line is a YAML comment, so a revision's file is a rules file too.
	headerPrefix = "# weir "
)

type header struct {
	Format int `json:"format"`
	Size   int `json:"size"`
	cluster.Revision
}

// files is where the revisions of one document are.
type files struct {
	dir, name string
	// partial names the file that is being written.
	partial string
}

func (f files) pathOf(number int64) string {
	return filepath.Join(f.dir, fmt.Sprintf("%s-%010d.yaml", f.name, number))
}

// load returns the last revisions, newest first.
func (f files) load() ([]cluster.Revision, error) {
	names, err := fs.Glob(os.DirFS(f.dir), f.name+"-??????????.yaml")
	if err != nil {
		return nil, err
	}
	slices.Reverse(names)
	revisions := make([]cluster.Revision, min(len(names), cluster.MaxHistory))
	for i := range revisions {
		revisions[i], err = f.read(filepath.Join(f.dir, names[i]))
		if err != nil {
			return nil, err
		}
	}
	return revisions, nil
}

func (f files) read(path string) (cluster.Revision, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return cluster.Revision{}, err
	}
	var h header
	line, data, _ := bytes.Cut(text, []byte("\n"))
	err = json.Unmarshal(bytes.TrimPrefix(line, []byte(headerPrefix)), &h)
	if err == nil && h.Format != format {
		return cluster.Revision{}, fmt.Errorf("%s has format %d, want %d: this release of Weir reads no other", path, h.Format, format)
	}
	if err != nil || h.Size != len(data) || f.pathOf(h.Version.Number) != path {
		return cluster.Revision{}, fmt.Errorf("%s is not as the server saved it: move it away to start without that revision", path)
	}
	h.Data = data
	return h.Revision, nil
}

// save leaves the whole file or none, even if the machine loses power.
func (f files) save(r cluster.Revision) error {
	h := header{format, len(r.Data), r}
	h.Data = nil
	line, err := json.Marshal(h)
	if err != nil {
		return err
	}
	partial := filepath.Join(f.dir, f.partial)
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s%s\n%s", headerPrefix, line, r.Data)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	if err := os.Rename(partial, f.pathOf(r.Version.Number)); err != nil || runtime.GOOS == "windows" {
		return err // Windows cannot sync a directory
	}
	parent, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
