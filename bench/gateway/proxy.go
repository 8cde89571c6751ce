package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"sync"

	"github.com/weir-go/weir/bench/internal/weircmd"
)

const (
	// bare keeps its connections to the upstream, as the default transport would not.
	bare = "bare"
	// pooled also reuses its buffers, as the gateway does.
	pooled  = "bare+pool"
	guarded = "weir"
)

func startProxy(name, upstream string) (addr string, stop func(), err error) {
	if name == guarded {
		return weircmd.Gateway(upstream, rules)
	}
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	cmd := exec.Command(self, "-serve", name, upstream)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return "", nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	_, err = fmt.Fscanln(out, &addr)
	return addr, func() { _, _ = in.Close(), cmd.Wait() }, err
}

// serveProxy prints its address, and runs until its standard input closes.
func serveProxy(name, upstream string) error {
	target, err := url.Parse(upstream)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	if name == pooled {
		proxy.BufferPool = &buffers{sync.Pool{New: func() any { return new([bufferSize]byte) }}}
	}
	return http.Serve(listener, proxy)
}

// rules hold each request to five rules, beside the upstream's breaker.
const rules = `
access:
  - {resource: "*", param: ip, deny: [192.0.2.0/24]}
  - {resource: "/admin/*", param: ip, allow: [10.0.0.0/8]}
breaker:
  - {resource: "/api/*", error_ratio: 0.5}
hotspot:
  - {resource: "/api/*", param: ip, limit: 1000000, per: 1s}
  - {resource: "/api/*", param: "header:X-Api-Key", algorithm: sliding-window, limit: 1000000, per: 1m}
flow:
  - {resource: "/api/*", limit: 1000000, per: 1s}
  - {resource: "POST /login", algorithm: sliding-log, limit: 5, per: 1m}
`

const bufferSize = 32 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte    { return b.pool.Get().(*[bufferSize]byte)[:] }
func (b *buffers) Put(buf []byte) { b.pool.Put((*[bufferSize]byte)(buf)) }
