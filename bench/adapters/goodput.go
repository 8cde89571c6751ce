package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/bench/internal/measure"
	"github.com/weir-go/weir/bench/loadgen"
	"github.com/weir-go/weir/weirgrpc"
)

const (
	deadline = 100 * time.Millisecond
	poolSize = 10
)

// worker burns the CPU in UnaryCall, and waits for a small pool in EmptyCall.
type worker struct {
	pb.UnimplementedTestServiceServer
	pool chan struct{}
}

func (worker) UnaryCall(_ context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: &pb.Payload{Body: hashes(r.ResponseSize)}}, nil
}

func (w worker) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	select {
	case w.pool <- struct{}{}:
		time.Sleep(10 * time.Millisecond)
		<-w.pool
		return &pb.Empty{}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func hashes(n int32) []byte {
	var sum [sha256.Size]byte
	for range n {
		sum = sha256.Sum256(sum[:])
	}
	return sum[:]
}

// serve prints its address and ends with its input, so it cannot outlive its parent.
func serve(guardName string) {
	var opts []grpc.ServerOption
	if guardName == "weir" {
		guard := measure.Must(weir.New(weir.WithRules(weir.Adaptive("*"))))
		opts = append(opts, grpc.UnaryInterceptor(weirgrpc.UnaryServerInterceptor(guard)))
	}
	server := grpc.NewServer(opts...)
	pb.RegisterTestServiceServer(server, worker{pool: make(chan struct{}, poolSize)})
	listener := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr())
	go func() { measure.Check(server.Serve(listener)) }()
	measure.Must(io.Copy(io.Discard, os.Stdin))
}

// start runs a fresh server in a process of its own. Calls share one connection,
// as a gRPC client's do.
func start(guardName string, procs int, rounds int32) (send loadgen.Sender, stop func()) {
	cmd := exec.Command(measure.Must(os.Executable()), "-serve", guardName)
	cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", procs)), os.Stderr
	in, out := measure.Must(cmd.StdinPipe()), measure.Must(cmd.StdoutPipe())
	measure.Check(cmd.Start())
	var addr string
	measure.Must(fmt.Fscanln(out, &addr))
	conn := measure.Must(grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials())))
	client := pb.NewTestServiceClient(conn)
	send = func(r loadgen.Request) int {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		var err error
		if r.Path == "cpu" {
			_, err = client.UnaryCall(ctx, &pb.SimpleRequest{ResponseSize: rounds})
		} else {
			_, err = client.EmptyCall(ctx, &pb.Empty{})
		}
		switch status.Code(err) {
		case codes.OK:
			return http.StatusOK
		case codes.Unavailable:
			return http.StatusServiceUnavailable
		}
		return 0
	}
	return send, func() {
		conn.Close()
		in.Close()
		measure.Check(cmd.Wait())
	}
}

// goodput is the calls answered within the deadline, over what the unguarded
// server answers to closed-loop clients. The first half second is not scored.
func goodput(span time.Duration) {
	const trial, warmUp = 100_000, 500 * time.Millisecond
	began := time.Now()
	hashes(trial)
	rounds := int32(trial * 2 * time.Millisecond / time.Since(began))

	for _, c := range []struct {
		work           string
		procs, clients int
	}{{"cpu", 1, 4}, {"cpu", 2, 8}, {"pool", 2, 2 * poolSize}} {
		send, stop := start("none", c.procs, rounds)
		send.Capacity(loadgen.Get(c.work), c.clients, warmUp/2)
		capacity := send.Capacity(loadgen.Get(c.work), c.clients, span/3)
		stop()
		for _, guardName := range []string{"none", "weir"} {
			send, stop := start(guardName, c.procs, rounds)
			samples := send.Offer(1, loadgen.Phase{Mix: loadgen.Get(c.work), Rate: 3 * capacity, Span: span})
			stop()
			sum := samples.Between(warmUp, span).Summarize(deadline)
			fmt.Printf("  %-4s GOMAXPROCS %d, capacity %4.0f/s, 3x load, %s: goodput %.2f (target 0.85), p99 %v\n", c.work, c.procs, capacity, guardName,
				float64(sum.Good)/capacity/(span-warmUp).Seconds(), sum.P99.Round(time.Millisecond))
		}
	}
}
