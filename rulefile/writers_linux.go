package rulefile

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// writers learns from inotify whether a file was written to and not yet closed.
// No wait can tell that, as a writer may stall for any time. fsnotify does not
// export the event for a close.
//
// Where inotify is used up or blind, as on NFS, it sees no writer.
type writers struct {
	fd int
	// The file's own watch sees writes through any path, such as a bind mount's
	// source. Its folder's sees the first writes to a new file.
	file, folder int
	name         string
	writing      bool
	wroteAt      time.Time
	// gaveUp says that the last writer closed the file long after its last write,
	// as one does that hangs and is killed.
	gaveUp bool
	// shut says that no one has opened the file since its writer closed it. What
	// is reported as a write is then a change of its time, which no close follows.
	shut bool
}

func watchWriters() *writers {
	fd, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // calls on -1 fail harmlessly
	return &writers{fd: fd, file: -1, folder: -1}
}

func (w *writers) active() bool    { return w.writing }
func (w *writers) abandoned() bool { return w.gaveUp }
func (w *writers) vouch()          { w.gaveUp = false }
func (w *writers) close()          { _ = unix.Close(w.fd) }

// poll reports whether the file was written to since the last poll.
func (w *writers) poll(path string) (touched bool) {
	const (
		writes   = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
		replaced = unix.IN_DELETE | unix.IN_MOVED_TO | unix.IN_MOVED_FROM
		readSize = 4096
		maxReads = 1024 // a busy folder must not hold the watcher here
	)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	moved := w.watch(&w.folder, filepath.Dir(path), writes|replaced|unix.IN_EXCL_UNLINK)
	if moved || w.name != filepath.Base(path) {
		w.name, w.writing = filepath.Base(path), false
	}
	moved = w.watch(&w.file, path, writes|unix.IN_OPEN)
	if moved {
		w.shut = false
	}

	var buf [readSize]byte
	for range maxReads {
		n, _ := unix.Read(w.fd, buf[:])
		if n <= 0 {
			break
		}
		for events := buf[:n]; len(events) > 0; {
			var e unix.InotifyEvent
			size, _ := binary.Decode(events, binary.NativeEndian, &e) // the kernel writes whole events
			name := bytes.TrimRight(events[size:size+int(e.Len)], "\x00")
			events = events[size+int(e.Len):]
			if e.Mask&unix.IN_OPEN != 0 {
				w.shut = false
				continue
			}
			// After an overflow the close may be lost, so the wait must do alone.
			if int(e.Wd) == w.file || int(e.Wd) == w.folder && string(name) == w.name || e.Mask&unix.IN_Q_OVERFLOW != 0 {
				touched = true
				w.saw(e.Mask, int(e.Wd) == w.file)
			}
		}
	}
	return touched
}

// saw takes one event. Both watches report a close, so only one may judge it.
func (w *writers) saw(mask uint32, onFile bool) {
	const stall = time.Second
	w.writing = mask&unix.IN_MODIFY != 0 && !w.shut
	switch {
	case w.writing:
		w.wroteAt = time.Now()
	case onFile && mask&unix.IN_CLOSE_WRITE != 0:
		w.gaveUp, w.wroteAt = !w.wroteAt.IsZero() && time.Since(w.wroteAt) > stall, time.Time{}
		w.shut = true
	case mask&(unix.IN_MODIFY|unix.IN_CLOSE_WRITE) == 0:
		w.shut = false
	}
}

// watch moves a watch to what the path now names, and reports whether it had to.
func (w *writers) watch(wd *int, path string, mask uint32) bool {
	was := *wd
	*wd, _ = unix.InotifyAddWatch(w.fd, path, mask)
	if *wd != was && was >= 0 {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(was)) // it ends by itself with its file
	}
	return *wd != was
}
