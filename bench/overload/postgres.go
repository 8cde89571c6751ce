package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/weir-go/weir/bench/internal/weircmd"
)

// debianPostgres matches where Debian keeps the server's programs, off the PATH.
const debianPostgres = "/usr/lib/postgresql/*/bin/pg_ctl"

// postgres is a backend: a new database cluster that listens on loopback only.
func postgres(spec *serverSpec) (stop func(), err error) {
	installed, _ := filepath.Glob(debianPostgres) // the pattern is well formed
	if len(installed) == 0 {
		return nil, errors.New("PostgreSQL is not installed: run scripts/install-overload-servers.sh")
	}
	addr, err := weircmd.FreeAddress()
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "weir-postgres")
	if err != nil {
		return nil, err
	}
	control := []string{installed[len(installed)-1], "--pgdata", filepath.Join(dir, "data")}
	// PostgreSQL refuses to run as root.
	if os.Getuid() == 0 {
		err = runIn(dir, "chown", "postgres", dir)
		control = append([]string{"runuser", "-u", "postgres", "--"}, control...)
	}
	pgCtl := func(args ...string) error { return runIn(dir, append(control, args...)...) }
	stop = func() { _, _ = pgCtl("stop", "--mode", "immediate"), os.RemoveAll(dir) }
	if err == nil {
		err = pgCtl("initdb", "-o", "--auth trust --username bench --no-sync")
	}
	if err == nil {
		err = pgCtl("start", "--log", filepath.Join(dir, "log"), "-o", fmt.Sprintf("-h %s -p %s -k ''", host, port))
	}
	if err != nil {
		stop()
		return nil, err
	}
	spec.Database = fmt.Sprintf("postgres://bench@%s/postgres?sslmode=disable", addr)
	return stop, nil
}

func runIn(dir string, args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%v: %w: %s", args, err, out)
	}
	return nil
}
