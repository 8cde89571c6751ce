package main

import (
	_ "embed"
	"os/exec"
)

var (
	//go:embed upstream.js
	nodeServer string
	//go:embed upstream.py
	pythonServer string

	node   = script("node", "-e", nodeServer)
	python = script("python3", "-c", pythonServer)
)

// script returns a backend that runs an HTTP server as a [child].
func script(interpreter string, args ...string) backend {
	return func(spec *serverSpec) (func(), error) {
		c, addr, err := startChild(exec.Command(interpreter, args...))
		if err != nil {
			return nil, err
		}
		spec.Upstream = "http://" + addr
		return c.kill, nil
	}
}
