// Package weircmd builds and runs the weir command, so that a benchmark measures
// the program that users run.
package weircmd

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const startTimeout = 10 * time.Second

// Gateway starts `weir gateway` on loopback, with the text of a rules file.
func Gateway(upstream, rules string) (addr string, stop func(), err error) {
	return WithRules(rules, "gateway", "--upstream", upstream)
}

// WithRules starts a command of weir on loopback, with the text of a rules file.
func WithRules(rules string, args ...string) (addr string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "weir-bench")
	if err != nil {
		return "", nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir)
		}
	}()
	program, file := filepath.Join(dir, "weir"), filepath.Join(dir, "rules.yaml")
	if err := errors.Join(Build(program), os.WriteFile(file, []byte(rules), 0o600)); err != nil {
		return "", nil, err
	}
	if addr, err = FreeAddress(); err != nil {
		return "", nil, err
	}
	kill, err := Start(exec.Command(program, append(args, "--rules", file, "--listen", addr)...), addr)
	if err != nil {
		return "", nil, err
	}
	return addr, func() { kill(); _ = os.RemoveAll(dir) }, nil
}

// Start runs a server, and waits until it listens on an address.
func Start(cmd *exec.Cmd, addr string) (kill func(), err error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	if err := awaitListener(addr); err != nil {
		kill()
		return nil, fmt.Errorf("%s did not start: %w", cmd.Path, err)
	}
	return kill, nil
}

// Build writes the weir command to a file. It runs in Weir's own module, so that the peers' versions play no part.
func Build(program string) error {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/weir-go/weir").Output()
	if err != nil {
		return fmt.Errorf("finding Weir's module: %w", err)
	}
	cmd := exec.Command("go", "build", "-o", program, "./cmd/weir")
	cmd.Dir, cmd.Stderr = strings.TrimSpace(string(root)), os.Stderr
	return cmd.Run()
}

// FreeAddress returns an address on loopback on which nothing listens.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func awaitListener(addr string) error {
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}
