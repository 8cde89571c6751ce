// Package redistest runs real Redis servers on free loopback ports, for tests
// and examples.
package redistest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// startTimeout is long enough for a loaded machine.
	startTimeout = 30 * time.Second
	pollEvery    = 5 * time.Millisecond

	firstPort = 12_000
	// busOffset is how far above its own port a Redis Cluster node takes a second.
	busOffset   = 10_000
	portTries   = 100
	launchTries = 3
)

// Process is a redis-server that saves only when told to. It is not safe for concurrent
// use. Make one with [Launch].
type Process struct {
	// Addr stays the same across a restart.
	Addr string

	dir    string
	args   []string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Launch starts a server with its files in dir, and waits until it answers.
func Launch(dir string, args ...string) (*Process, error) {
	var err error
	// Another process can take the port before Redis binds it.
	for range launchTries {
		p := &Process{dir: dir, args: args}
		p.Addr, err = FreeAddr()
		if err != nil {
			break
		}
		err = p.Start()
		if err == nil {
			return p, nil
		}
	}
	return nil, err
}

// FreeAddr returns an address whose port is free, as is the one 10,000 above it,
// which a Redis Cluster takes for its bus: Redis 6 cannot be told another. Both lie
// below the ports that systems hand out, so they are still free after a restart.
func FreeAddr() (addr string, err error) {
	for range portTries {
		port := firstPort + rand.IntN(busOffset)
		err = errors.Join(checkFree(port), checkFree(port+busOffset))
		if err == nil {
			return loopback(port), nil
		}
	}
	return "", err
}

func checkFree(port int) error {
	l, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	return l.Close()
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// Start starts a server that was killed, with no data but that of its last SAVE.
func (p *Process) Start() error {
	// Sentinel needs a file to write to.
	config, log := filepath.Join(p.dir, "redis.conf"), filepath.Join(p.dir, "redis.log")
	if err := os.WriteFile(config, nil, 0o600); err != nil {
		return err
	}
	cmd := exec.Command("redis-server", append([]string{
		config, "--bind", "127.0.0.1", "--port", port(p.Addr), "--dir", p.dir, "--logfile", log, "--save", "",
	}, p.args...)...)
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // it only ever ends by being killed, or failing to start
		close(exited)
	}()
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		if p.answers() {
			return nil
		}
		select {
		case <-exited:
			deadline = time.Time{}
		case <-time.After(pollEvery):
		}
	}
	p.Kill()
	text, err := os.ReadFile(log)
	return errors.Join(fmt.Errorf("redis-server did not start on %s:\n%s", p.Addr, text), err)
}

// answers checks that the server on the port is this one.
func (p *Process) answers() bool {
	conn, err := net.Dial("tcp", p.Addr) // a client would log each failure
	if err != nil {
		return false
	}
	defer conn.Close()
	client := redis.NewClient(&redis.Options{Addr: p.Addr})
	defer client.Close()
	return client.InfoMap(context.Background(), "server").Item("Server", "process_id") == strconv.Itoa(p.cmd.Process.Pid)
}

// Kill ends the server at once, frozen or not. A second call does nothing.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only when it has ended
	<-p.exited
}

// Freeze stops the server with its connections open.
func (p *Process) Freeze() error { return p.signal("-STOP") }

// Thaw lets a frozen server go on.
func (p *Process) Thaw() error { return p.signal("-CONT") }

// signal uses the shell because package syscall lacks these signals on Windows.
func (p *Process) signal(name string) error {
	return exec.Command("sh", "-c", `kill "$0" "$1"`, name, strconv.Itoa(p.cmd.Process.Pid)).Run()
}
