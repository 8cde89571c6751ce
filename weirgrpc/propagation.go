package weirgrpc

import (
	"context"

	"google.golang.org/grpc/metadata"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/rule"
)

// PriorityKey is the metadata that [WithPropagation] sends: "low", "normal", "high" or
// "critical".
const PriorityKey = "weir-priority"

// WithPropagation carries a call's priority from one service to the next, as gRPC does
// its deadline. A client sends it, and a server believes it, in place of [WithPriority].
// So give it only to a server whose clients are all yours.
func WithPropagation() Option { return func(i *interceptor) { i.propagates = true } }

func (i *interceptor) propagate(ctx context.Context, call Call) context.Context {
	if !i.propagates {
		return ctx
	}
	priority := weir.PriorityFrom(ctx)
	if i.priority != nil {
		priority = i.priority(ctx, call)
	}
	return metadata.AppendToOutgoingContext(ctx, PriorityKey, priority.String())
}

// propagatedPriority takes the last value, as a proxy may pass on its own client's before it.
func propagatedPriority(ctx context.Context) weir.CallOption {
	if values := metadata.ValueFromIncomingContext(ctx, PriorityKey); len(values) > 0 {
		if priority, ok := rule.ParsePriority(values[len(values)-1]); ok {
			return weir.AtPriority(priority)
		}
	}
	return weir.CallOption{}
}
