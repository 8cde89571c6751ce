package main

import (
	"os"
	"strings"

	"github.com/weir-go/weir/bench/internal/weircmd"
	"github.com/weir-go/weir/internal/testkit/proxytest"
)

const (
	nginxAlone   = "nginx"
	limitReq     = "nginx+limit_req"
	forwardAuth  = "nginx+forward-auth"
	keyedGateway = "gateway"
)

// keyRule and limitReqZone are the same limit.
const (
	keyRule      = `hotspot: [{resource: "/api/*", param: "header:X-Api-Key", limit: 1000000, per: 1s}]` + "\n"
	limitReqZone = "limit_req_zone $http_x_api_key zone=keys:10m rate=1000000r/s;\n"
	limitReqUse  = "limit_req zone=keys burst=1000000 nodelay;"
)

func startBesideNginx(name, upstream string) (addr string, stop func(), err error) {
	if name == keyedGateway {
		return weircmd.Gateway(upstream, keyRule)
	}
	a := proxytest.Addresses{Upstream: "app"}
	a.Listen, err = weircmd.FreeAddress()
	if err != nil {
		return "", nil, err
	}
	server := func(limit string) string {
		return "server { listen " + a.Listen + "; location /api/ { " + limit + " proxy_pass http://app; } }\n"
	}
	config, stopWeir := server(""), func() {}
	switch name {
	case limitReq:
		config = limitReqZone + server(limitReqUse)
	case forwardAuth:
		a.Weir, stopWeir, err = weircmd.WithRules(keyRule, "forward-auth", "--proxy", "nginx", "--admin", "off")
		if err != nil {
			return "", nil, err
		}
		config, err = proxytest.Config("../docs/forward-auth.md", "nginx", a)
	}
	var stopNginx func()
	if err == nil {
		stopNginx, err = startNginx(config, a.Listen, strings.TrimPrefix(upstream, "http://"))
	}
	if err != nil {
		stopWeir()
		return "", nil, err
	}
	return a.Listen, func() { stopNginx(); stopWeir() }, nil
}

// startNginx keeps connections open on both sides, as the gateway does.
func startNginx(config, addr, upstream string) (stop func(), err error) {
	dir, err := os.MkdirTemp("", "weir-bench")
	if err != nil {
		return nil, err
	}
	const keepAlive = `keepalive_requests 100000000; proxy_http_version 1.1; proxy_set_header Connection "";`
	cmd, err := proxytest.Nginx(dir, keepAlive+"\nupstream app { server "+upstream+"; keepalive 256; }\n"+config)
	var kill func()
	if err == nil {
		kill, err = weircmd.Start(cmd, addr)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return func() { kill(); _ = os.RemoveAll(dir) }, nil
}
