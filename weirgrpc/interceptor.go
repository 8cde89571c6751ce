package weirgrpc

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/handles"
	"github.com/weir-go/weir/internal/readahead"
)

// interceptor is what servers and clients have in common.
type interceptor struct {
	guard      *weir.Guard
	resources  *handles.Cache[*weir.Resource]
	proxies    clientaddr.Proxies
	addresses  clientaddr.Sampler
	outbound   bool
	propagates bool
	prefix     string
	exempt     func(method string) bool
	resource   func(context.Context, Call) string
	params     []param // few enough that a scan beats a map; the last wins
	priority   func(context.Context, Call) weir.Priority
	cost       func(context.Context, Call) int

	overloaded answer // made once, since an overloaded server sends little else
}

type param struct {
	name string
	read func(context.Context, Call) string
	// builtIn says that read is safe after the call has ended.
	builtIn bool
}

func newInterceptor(guard *weir.Guard, opts []Option) *interceptor {
	i := &interceptor{guard: guard, exempt: IsHealthCheck}
	for _, opt := range opts {
		opt(i)
	}
	i.resources = handles.New(guard.Resource, i.prefix)
	return i
}

func (i *interceptor) exempts(method string) bool { return i.exempt != nil && i.exempt(method) }

// enter keeps in memo what the program's functions have read, unless that is nil.
func (i *interceptor) enter(ctx context.Context, call Call, memo *readahead.Memo[string]) (weir.Entry, *weir.Resource, error) {
	name := call.Method
	if i.resource != nil {
		name = cmp.Or(i.resource(ctx, call), name)
	}
	resource := i.resources.Get(name)
	var buf [4]weir.CallOption
	opts, md := buf[:0], headers{outbound: i.outbound}
	if i.outbound {
		opts = append(opts, weir.Outbound())
	}
	for _, wanted := range resource.Params() {
		opts = append(opts, i.param(ctx, call, wanted, &md, memo))
		if wanted == clientaddr.Param && (resource.ChecksAddress() || i.addresses.Picks()) {
			opts = append(opts, i.param(ctx, call, clientaddr.UnverifiedParam, &md, memo))
		}
	}
	if i.priority != nil {
		opts = append(opts, weir.AtPriority(i.priority(ctx, call)))
	}
	if i.propagates && !i.outbound {
		opts = append(opts, propagatedPriority(ctx))
	}
	if i.cost != nil {
		opts = append(opts, weir.Cost(i.cost(ctx, call)))
	}
	entry, err := resource.Entry(ctx, opts...)
	return entry, resource, err
}

func (i *interceptor) findParam(name string) *param {
	for at := len(i.params) - 1; at >= 0; at-- {
		if i.params[at].name == name {
			return &i.params[at]
		}
	}
	return nil
}

// param has no value if the call lacks it. The guard then seeks it in the context.
func (i *interceptor) param(ctx context.Context, call Call, name string, md *headers, memo *readahead.Memo[string]) weir.CallOption {
	if p := i.findParam(name); p != nil {
		value := p.read(ctx, call)
		if !p.builtIn && memo != nil {
			memo.Add(name, value)
		}
		return weir.Param(name, value)
	}
	if from, key, _ := strings.Cut(name, ":"); strings.EqualFold(from, "header") {
		return weir.ParamValues(name, field.CanonicalValues(name, md.get(ctx, key)))
	}
	return weir.CallOption{}
}

// headers reads the metadata of one call. The zero value is a server's.
type headers struct {
	outbound bool
	outgoing metadata.MD // kept, since gRPC gives it only as a whole copy
}

func (h *headers) get(ctx context.Context, key string) []string {
	if !h.outbound {
		return metadata.ValueFromIncomingContext(ctx, key)
	}
	if h.outgoing == nil {
		h.outgoing, _ = metadata.FromOutgoingContext(ctx)
	}
	return h.outgoing.Get(key)
}

// classify asks the guard's classifier only about the server's faults.
func (i *interceptor) classify(resource *weir.Resource, err error) weir.Outcome {
	if outcome := weir.Classify(err); outcome != weir.Failure {
		return outcome
	}
	switch status.Code(err) {
	case codes.Unknown, codes.Internal, codes.Unavailable, codes.DataLoss, codes.DeadlineExceeded:
		return i.guard.Classify(resource.Name(), err)
	case codes.Canceled:
		return weir.Ignored
	}
	return weir.Success
}
