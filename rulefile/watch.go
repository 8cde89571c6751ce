package rulefile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/weir-go/weir"
)

const pollEvery = 50 * time.Millisecond

// Watcher keeps a guard's rules in step with a file. It is safe for concurrent
// use. Get one from [Watch].
type Watcher struct {
	stop context.CancelFunc
	done chan struct{}
}

// SourceName returns the name of a watched file among a guard's sources.
func SourceName(path string) string { return "file:" + path }

// Watch applies a file's rules to the guard, and then each change to them, until
// it or the guard is closed. It returns an error, and watches nothing, unless the
// file is valid now.
//
// The file may be rewritten, replaced by a rename or a symlink, or deleted and
// written again. While it is missing or invalid the last good rules stay, and
// the guard's snapshot and events say why.
//
// A change applies once the file has been left alone for 300 ms and, on Linux,
// its writer has closed it. YAML that looks cut short is held back: it shrank and
// ends in the middle of a line, its writer stalled and gave up, or it has lost its
// last line, "...". A cut between two lines can go unnoticed, unless the file is
// JSON or ends with that line.
func Watch(guard *weir.Guard, path string) (*Watcher, error) {
	f := &follower{source: guard.Source(SourceName(path)), file: debouncedFile{path: path, writers: watchWriters()}}
	f.file.start()
	for {
		if err := f.step(); err != nil {
			f.file.writers.close()
			return nil, err
		}
		if f.applied {
			break
		}
		time.Sleep(pollEvery)
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &Watcher{stop, make(chan struct{})}
	go func() {
		defer close(w.done)
		f.run(ctx, guard.Done())
	}()
	return w, nil
}

// Close stops watching, and leaves the rules in force.
func (w *Watcher) Close() error {
	w.stop()
	<-w.done
	return nil
}

// follower applies what a file holds to a source.
type follower struct {
	source weir.Source
	file   debouncedFile

	data    []byte // the last that was read
	invalid error  // its faults
	applied bool   // it is in force, and nothing has failed since

	good     []byte // the last that was applied
	goodFile os.FileInfo
}

func (f *follower) run(ctx context.Context, closed <-chan struct{}) {
	defer f.file.writers.close()
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-closed:
			return
		case <-ticker.C:
		}
		err := f.step()
		if errors.Is(err, weir.ErrClosed) {
			return
		}
		if err != nil {
			f.applied = false
			f.source.Fail(err)
		}
	}
}

func (f *follower) step() error {
	data, err := f.file.poll()
	if data == nil || err != nil {
		return err
	}
	if bytes.Equal(data, f.data) && (f.applied || f.invalid != nil) {
		return f.invalid
	}
	rules, err := ParseNamed(f.file.path, data)
	f.data, f.invalid = data, err
	if err == nil {
		err = f.apply(data, rules)
	}
	f.applied = err == nil
	return err
}

func (f *follower) apply(data []byte, rules weir.Rules) error {
	if why := cutShort(data, f.good, os.SameFile(f.goodFile, f.file.info), f.file.writers.abandoned()); why != "" {
		return fmt.Errorf("%s looks cut short, as %s", f.file.path, why)
	}
	err := f.source.Set(fmt.Sprintf("%.4x", sha256.Sum256(data)), rules)
	if err == nil {
		f.good, f.goodFile = data, f.file.info
	}
	return err
}
