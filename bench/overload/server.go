package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/weir-go/weir/bench/internal/weircmd"
)

// serverSpec tells a child process what to serve.
type serverSpec struct {
	Guard       string
	Procs       int
	RoundsPerMs int
	// MaxCPU and FairBy are the settings of Weir's rule.
	MaxCPU float64
	FairBy string
	// Limit is the hand-set guard's calls in flight, for each prefix in Limited.
	Limit   int
	Limited []string
	// Hogs is the number of busy background goroutines.
	Hogs int
	// MemoryLimit is GOMEMLIMIT in bytes, or 0 for none.
	MemoryLimit int
	// Database is the connection string of the /sql routes.
	Database string
	// Upstream, if set, makes the server a reverse proxy for that URL.
	Upstream string
}

// backend starts a program that a server depends on, and names it in the spec.
type backend func(*serverSpec) (stop func(), err error)

// server is the parent's handle on a server under test.
type server struct {
	addr string
	// child is nil when the server is `weir gateway`.
	child *child
	stops []func()
}

// gatewayRules is all that the gateway is told.
const gatewayRules = `adaptive: [{resource: "*"}]`

// startServer starts a fresh server in a process of its own, after what it needs.
func startServer(spec serverSpec, needs backend) (*server, error) {
	s := &server{}
	if needs != nil {
		stop, err := needs(&spec)
		if err != nil {
			return nil, err
		}
		s.stops = append(s.stops, stop)
	}
	stop, err := s.start(spec)
	if err != nil {
		s.stop()
		return nil, err
	}
	s.stops = append(s.stops, stop)
	return s, nil
}

func (s *server) start(spec serverSpec) (stop func(), err error) {
	if spec.Upstream != "" && spec.Guard == weirGuard {
		s.addr, stop, err = weircmd.Gateway(spec.Upstream, gatewayRules)
		return stop, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	arg, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "-serve", string(arg))
	cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", spec.Procs))
	if spec.MemoryLimit > 0 {
		cmd.Env = append(cmd.Env, fmt.Sprint("GOMEMLIMIT=", spec.MemoryLimit))
	}
	s.child, s.addr, err = startChild(cmd)
	return s.child.kill, err
}

func (s *server) stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}

// stall hangs the server's dependency for a while.
func (s *server) stall(d time.Duration) error {
	_, err := s.child.ask(command{Stall: d})
	return err
}

// usage returns what the server has used. The gateway does not say.
func (s *server) usage() (usage, error) {
	if s.child == nil {
		return usage{}, nil
	}
	return s.child.ask(command{})
}

// child is a process that prints its address and ends with its input, so that it
// cannot outlive its parent.
type child struct {
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

func startChild(cmd *exec.Cmd) (c *child, addr string, err error) {
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, "", err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, "", err
	}
	if err := cmd.Start(); err != nil {
		return nil, "", err
	}
	c = &child{cmd: cmd, in: in, out: bufio.NewReader(out)}
	line, err := c.out.ReadString('\n')
	if err != nil {
		c.kill()
		return nil, "", fmt.Errorf("%s printed no address: %w", cmd.Path, err)
	}
	return c, strings.TrimSpace(line), nil
}

// ask sends a command to a child that runs [serve].
func (c *child) ask(cmd command) (usage, error) {
	if err := json.NewEncoder(c.in).Encode(cmd); err != nil {
		return usage{}, err
	}
	var u usage
	err := json.NewDecoder(c.out).Decode(&u)
	return u, err
}

// kill does not ask: a collapsed server would take minutes to notice.
func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}
