package weirgrpc

import (
	"context"
	"strings"

	"github.com/weir-go/weir"
)

// Call is what an option's function may know of a call. It is plain data.
type Call struct {
	// Method is the full method, such as "/shop.Orders/Create".
	Method string
	// Request is the message of a unary call, and nil for a stream.
	Request any
}

// Option configures an interceptor. The functions given to options run for each
// call, and must be safe for concurrent use.
type Option func(*interceptor)

// WithResource names each call's resource, in place of its method. Keep the
// names few. An empty name is the method.
func WithResource(name func(context.Context, Call) string) Option {
	return func(i *interceptor) { i.resource = name }
}

// WithPrefix puts a prefix, such as "out:", before each resource's name. It keeps
// apart the calls that one guard sees for a method: before and after
// authentication, or served and made.
func WithPrefix(prefix string) Option { return func(i *interceptor) { i.prefix = prefix } }

// WithParam reads a param of your own when a rule asks for it. It may replace "ip".
func WithParam(name string, value func(context.Context, Call) string) Option {
	return func(i *interceptor) { i.params = append(i.params, param{name: name, read: value}) }
}

// WithPriority gives each call's priority. Do not take it from anything that a
// client can set.
func WithPriority(priority func(context.Context, Call) weir.Priority) Option {
	return func(i *interceptor) { i.priority = priority }
}

// WithCost gives each call's cost. A negative one is InvalidArgument.
func WithCost(cost func(context.Context, Call) int) Option {
	return func(i *interceptor) { i.cost = cost }
}

// WithExempt picks the methods that bypass the guard, in place of
// [IsHealthCheck]. With nil, none does.
func WithExempt(exempt func(method string) bool) Option {
	return func(i *interceptor) { i.exempt = exempt }
}

// IsHealthCheck reports whether a method is of the standard health service.
func IsHealthCheck(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") }
