package rulefile

import (
	"fmt"
	"os"
	"time"
)

const (
	// debounce is how long a file must be left alone before it is read.
	debounce = 300 * time.Millisecond
	// rereadEvery catches a change that kept the file's size and time.
	rereadEvery = 2 * time.Second
	// writeTimeout is how long a file may be in the writing before that is reported.
	writeTimeout = 5 * time.Second
)

// debouncedFile reads a file only while nobody is writing it.
type debouncedFile struct {
	path    string
	writers *writers

	info     os.FileInfo // nil while the file is missing
	readAt   time.Time
	unsteady time.Time // since when a change has been waiting, if one is
}

// start spares a file that was written long ago the wait.
func (s *debouncedFile) start() {
	s.changed()
	if s.info != nil && time.Since(s.info.ModTime()) < debounce {
		s.readAt = time.Now().Add(debounce)
	}
}

// changed reports whether the file was touched since the last look.
func (s *debouncedFile) changed() bool {
	touched := s.writers.poll(s.path)
	was := s.info
	// The read reports why a file is out of reach.
	s.info, _ = os.Stat(s.path)
	if s.info == nil || was == nil {
		return touched || s.info != was
	}
	retimed := !was.ModTime().Equal(s.info.ModTime())
	if retimed && !touched {
		s.writers.vouch() // not every touch opens the file
	}
	return touched || retimed || !os.SameFile(was, s.info) || was.Size() != s.info.Size()
}

// poll returns nil until it is time to read the file, and safe to.
func (s *debouncedFile) poll() ([]byte, error) {
	changed := s.changed()
	if !changed && !s.writers.active() {
		if time.Now().Before(s.readAt) {
			return nil, nil
		}
		// Opening a pipe would hang.
		if s.info != nil && !s.info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", s.path)
		}
		data, err := read(s.path)
		changed = s.changed()
		if !changed {
			s.readAt, s.unsteady = time.Now().Add(rereadEvery), time.Time{}
			return data, err
		}
	}
	if changed {
		s.readAt = time.Now().Add(debounce)
	}
	if s.unsteady.IsZero() {
		s.unsteady = time.Now()
	} else if time.Since(s.unsteady) > writeTimeout {
		return nil, fmt.Errorf("%s is still being written, and is not read until its writer closes it and leaves it alone", s.path)
	}
	return nil, nil
}
