// Package child runs copies of the current program, which send back JSON values
// and end with their parent.
package child

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
)

// Process is a copy of this program. It is not safe for concurrent use. Make one
// with [Start].
type Process struct {
	cmd   *exec.Cmd
	stdin io.Closer
	read  chan struct{}
}

// Start runs a copy with some arguments, and passes each value that it writes to
// receive, on one goroutine.
func Start[T any](receive func(T), args ...string) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(self, args...), read: make(chan struct{})}
	p.cmd.Stderr = os.Stderr
	p.stdin, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.read)
		for values := json.NewDecoder(stdout); ; {
			var value T
			if values.Decode(&value) != nil {
				return
			}
			receive(value)
		}
	}()
	return p, nil
}

// Stop asks the process to end, and waits for it.
func (p *Process) Stop() error {
	p.stdin.Close()
	<-p.read
	return p.cmd.Wait()
}

// Kill ends the process with no warning, if it still runs.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.Stop() // it reports the kill
}

// Context is for the copy. It ends when the parent calls Stop, or dies.
func Context() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin) // any end will do
	}()
	return ctx
}
