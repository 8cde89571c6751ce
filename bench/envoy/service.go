package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/shirou/gopsutil/v3/process"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir-go/weir/bench/internal/weircmd"
	"github.com/weir-go/weir/internal/testkit/redistest"
)

// deployment is some instances of one service, and their Redis.
type deployment struct {
	redis     *redistest.Process
	instances []instance
	undo      []func()
}

type instance struct {
	rlsv3.RateLimitServiceClient
	process *process.Process
}

// deploy starts instances on config files, with more variables if there are any.
func deploy(c contender, instances int, configs []string, env ...string) (*deployment, error) {
	d := new(deployment)
	if err := d.start(c, instances, configs, env); err != nil {
		d.stop()
		return nil, err
	}
	return d, nil
}

func (d *deployment) stop() {
	for i := len(d.undo) - 1; i >= 0; i-- {
		d.undo[i]()
	}
}

func (d *deployment) start(c contender, instances int, configs, env []string) error {
	root, err := os.MkdirTemp("", "weir-bench")
	if err != nil {
		return err
	}
	d.undo = append(d.undo, func() { _ = os.RemoveAll(root) })
	dir := filepath.Join(root, "ratelimit", "config")
	err = os.MkdirAll(dir, 0o700)
	for i, config := range configs {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%d.yaml", i)), []byte(config), 0o600))
	}
	if err != nil {
		return err
	}
	d.redis, err = redistest.Launch(root)
	if err != nil {
		return err
	}
	d.undo = append(d.undo, d.redis.Kill)
	env = append([]string{
		"HOST=127.0.0.1", "GRPC_HOST=127.0.0.1", "DEBUG_HOST=127.0.0.1", "PORT=0", "DEBUG_PORT=0", "USE_STATSD=false", "LOG_LEVEL=fatal",
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + d.redis.Addr, "RUNTIME_ROOT=" + root, "RUNTIME_SUBDIRECTORY=ratelimit", "RUNTIME_WATCH_ROOT=false",
	}, env...)
	for i := 0; i < instances && err == nil; i++ {
		err = d.addInstance(c, env)
	}
	return err
}

func (d *deployment) addInstance(c contender, env []string) error {
	addr, err := weircmd.FreeAddress()
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(addr) // it is a listener's
	cmd := exec.Command(c.command[0], c.command[1:]...)
	cmd.Env = append([]string{"GRPC_PORT=" + port}, env...)
	kill, err := weircmd.Start(cmd, addr)
	if err != nil {
		return err
	}
	d.undo = append(d.undo, kill)
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	d.undo = append(d.undo, func() { _ = conn.Close() })
	i := instance{rlsv3.NewRateLimitServiceClient(conn), &process.Process{Pid: int32(cmd.Process.Pid)}}
	d.instances = append(d.instances, i)
	_, err = i.ask(&rlsv3.RateLimitRequest{Domain: "connect", Descriptors: []*commonv3.RateLimitDescriptor{{}}}, patience)
	return err
}

// patience is the deadline of a request that should not fail.
const patience = 10 * time.Second

// ask sends a deadline, as Envoy does.
func (i instance) ask(request *rlsv3.RateLimitRequest, timeout time.Duration) (*rlsv3.RateLimitResponse, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return i.ShouldRateLimit(ctx, request)
}

// descriptor has one entry.
func descriptor(key, value string) *commonv3.RateLimitDescriptor {
	return &commonv3.RateLimitDescriptor{Entries: []*commonv3.RateLimitDescriptor_Entry{{Key: key, Value: value}}}
}
