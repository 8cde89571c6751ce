package weirgrpc

import (
	"context"
	"time"

	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/grpcstatus"
)

// tellStatus gives a call's code to the rules that count statuses. ctx is the client's,
// and once that is over it gets no answer.
func tellStatus(ctx context.Context, entry weir.Entry, err error) {
	if isOver(ctx) {
		entry.Answered(weir.NoAnswer)
		return
	}
	s, ok := status.FromError(err)
	if !ok {
		s = status.FromContextError(err) // as a server does
	}
	entry.Answered(grpcstatus.HTTP(uint32(s.Code())))
}

func isOver(ctx context.Context) bool {
	// A call below may time out on the deadline before the context's timer has run.
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && time.Until(deadline) <= 0
}
