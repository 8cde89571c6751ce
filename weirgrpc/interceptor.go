package weirgrpc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/handles"
)

// interceptor is what servers and clients have in common.
type interceptor struct {
	guard     *weir.Guard
	resources *handles.Cache[*weir.Resource]
	metadata  func(ctx context.Context, key string) []string
	proxies   clientaddr.Proxies
	prefix    string
	exempt    func(method string) bool
	resource  func(context.Context, Call) string
	params    []param // few enough that a scan beats a map; the last wins
	priority  func(context.Context, Call) weir.Priority
	cost      func(context.Context, Call) int

	overloaded answer // made once, since an overloaded server sends little else
}

type param struct {
	name string
	read func(context.Context, Call) string
}

func newInterceptor(guard *weir.Guard, metadata func(context.Context, string) []string, opts []Option) *interceptor {
	i := &interceptor{guard: guard, metadata: metadata, exempt: IsHealthCheck}
	for _, opt := range opts {
		opt(i)
	}
	i.resources = handles.New(guard.Resource, i.prefix)
	return i
}

func (i *interceptor) exempts(method string) bool { return i.exempt != nil && i.exempt(method) }

func (i *interceptor) enter(ctx context.Context, call Call) (weir.Entry, *weir.Resource, error) {
	name := call.Method
	if i.resource != nil {
		name = cmp.Or(i.resource(ctx, call), name)
	}
	resource := i.resources.Get(name)
	var buf [4]weir.CallOption
	opts := buf[:0]
	for _, wanted := range resource.Params() {
		opts = append(opts, i.param(ctx, call, wanted))
		if wanted == clientaddr.Param {
			opts = append(opts, i.param(ctx, call, clientaddr.UnverifiedParam))
		}
	}
	if i.priority != nil {
		opts = append(opts, weir.AtPriority(i.priority(ctx, call)))
	}
	if i.cost != nil {
		opts = append(opts, weir.Cost(i.cost(ctx, call)))
	}
	entry, err := resource.Entry(ctx, opts...)
	return entry, resource, err
}

// param has no value if the call lacks it. The guard then seeks it in the context.
func (i *interceptor) param(ctx context.Context, call Call, name string) weir.CallOption {
	for _, p := range slices.Backward(i.params) {
		if p.name == name {
			return weir.Param(name, p.read(ctx, call))
		}
	}
	if from, key, _ := strings.Cut(name, ":"); strings.EqualFold(from, "header") {
		return weir.ParamValues(name, i.metadata(ctx, key))
	}
	return weir.CallOption{}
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
