//go:build unix

package shed

import (
	"os"
	"syscall"
)

// poller sends its caller through the netpoller as a request would come, by
// way of a pipe. A nil poller is one that the system could not provide.
type poller struct {
	r, w    *os.File
	conn    syscall.RawConn
	step    func(fd uintptr) bool // bound once, so that wait does not allocate
	written bool
	err     error
	token   [1]byte
}

func openPoller() *poller {
	r, w, err := os.Pipe()
	if err != nil {
		return nil
	}
	p := &poller{r: r, w: w}
	p.conn, err = r.SyscallConn()
	if err != nil {
		p.close()
		return nil
	}
	p.step = p.writeThenRead
	return p
}

// wait returns once the netpoller has woken the caller, and reports whether
// it did. It supplies its own event, so it never blocks for good.
func (p *poller) wait() bool {
	if p == nil || p.err != nil {
		return false
	}
	p.written = false
	err := p.conn.Read(p.step)
	if err != nil {
		p.err = err
	}
	return p.err == nil
}

// writeThenRead declines to read on its first call, as a plain Read would
// find the byte at once and skip the run queue.
func (p *poller) writeThenRead(fd uintptr) (done bool) {
	if !p.written {
		p.written = true
		_, p.err = p.w.Write(p.token[:])
		return p.err != nil
	}
	_, p.err = syscall.Read(int(fd), p.token[:])
	return true
}

func (p *poller) close() {
	if p != nil {
		p.r.Close()
		p.w.Close()
	}
}
