package envoy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/weir-go/weir/cmd/weir/internal/envoy/rls"
)

const (
	healthName = "ratelimit"
	// A request waits for the store on its goroutine, whose stack has to grow first.
	// Workers keep theirs, and more requests than this at once get new goroutines.
	workers = 256
	// A fixed window spares the pings by which gRPC would size one.
	flowWindow = 1 << 20
	// heapFloor keeps a small heap from being collected dozens of times a second.
	heapFloor = 32 << 20
	drainTime = 3 * time.Second
)

// Server puts a [Service] on the network. It is safe for concurrent use. Make one
// with [NewServer].
type Server struct {
	service *Service
	metrics *metrics
	grpc    *grpc.Server
	health  *health.Server
}

// NewServer returns a server that is yet to serve.
func NewServer(service *Service, opts ...grpc.ServerOption) *Server {
	s := &Server{service: service, metrics: newMetrics(service), health: health.NewServer()}
	opts = append(opts, grpc.NumStreamWorkers(workers), grpc.InitialWindowSize(flowWindow), grpc.InitialConnWindowSize(flowWindow))
	s.grpc = rls.NewServer(s.metrics.decide, opts...)
	healthpb.RegisterHealthServer(s.grpc, s.health)
	s.updateHealth()
	return s
}

func (s *Server) updateHealth() {
	status := healthpb.HealthCheckResponse_NOT_SERVING
	if s.service.Healthy() {
		status = healthpb.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus(healthName, status)
	s.health.SetServingStatus("", status)
}

// Metrics returns the page for Prometheus.
func (s *Server) Metrics() http.Handler { return s.metrics.handler() }

// Serve answers gRPC and follows the config's files, until the context ends. It then
// fails its health checks, and lets the requests in flight finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	ctx, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		s.service.watch(ctx, s.updateHealth)
		s.health.Shutdown()
		defer time.AfterFunc(drainTime, s.grpc.Stop).Stop() // a health watch never ends
		s.grpc.GracefulStop()
	})
	err := s.grpc.Serve(listener)
	stop()
	watching.Wait()
	if errors.Is(err, grpc.ErrServerStopped) {
		return nil
	}
	return err
}
