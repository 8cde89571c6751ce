package weirgrpc

import (
	"context"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/internal/readahead"
)

// servedCall is the context of a handler, and gives its call's params to the calls
// under it. Its metadata and its peer never change, so they are read on demand.
type servedCall struct {
	ctx         weir.ServerContext
	interceptor *interceptor
	call        Call
	read        readahead.Memo[string]
}

// handlerContext first reads the program's own params that a call under this one may
// want, as the handler may go on to edit the message.
func (i *interceptor) handlerContext(ctx context.Context, entry weir.Entry, call Call, memo readahead.Memo[string]) context.Context {
	for _, name := range i.guard.NestedParams() {
		_, known := memo.Get(name)
		if p := i.findParam(name); p != nil && !p.builtIn && !known {
			memo.Add(name, p.read(ctx, call))
		}
	}
	s := &servedCall{entry.ServerContext(ctx, clientDeadline), i, call, memo}
	s.ctx.SetParams(s)
	return &s.ctx
}

// Param implements [weir.ParamSource].
func (s *servedCall) Param(name string, running bool) weir.CallOption {
	if value, ok := s.read.Get(name); ok {
		return weir.Param(name, value)
	}
	if p := s.interceptor.findParam(name); p != nil && !p.builtIn && !running {
		return weir.CallOption{}
	}
	return s.interceptor.param(&s.ctx, s.call, name, &headers{}, nil)
}
