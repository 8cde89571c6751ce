package weir

import (
	"context"
	"slices"

	"github.com/weir-go/weir/internal/meter"
	"github.com/weir-go/weir/internal/pattern"
)

func (c *call) checkAccess(ctx context.Context, opts []CallOption, path *CallOption) error {
	for i := range c.plan.access {
		s := &c.plan.access[i]
		if path != nil && len(s.def.except) > 0 && s.def.exceptsRequest(path.name, path.path()) {
			continue
		}
		if err := c.checkList(ctx, opts, s); err != nil {
			return err
		}
	}
	if path == nil {
		return nil
	}
	return c.checkPath(ctx, opts, path.name, path.path())
}

// exceptsRequest reports whether a request is excepted however a server reads it.
func (d *definition) exceptsRequest(method, path string) bool {
	for name := range pattern.RequestNames(method, path) {
		if !d.excepts(name) {
			return false
		}
	}
	return true
}

func (c *call) checkList(ctx context.Context, opts []CallOption, s *step) error {
	value := paramOf(ctx, opts, s.param)
	if c.several {
		value = deniedValue(opts, s, value)
	}
	switch {
	case s.def.list.Admits(value):
	case s.shadow:
		c.shadow(s, value)
	default:
		return c.refuse(s, value, meter.Never)
	}
	return nil
}

// checkPath applies the access rules that match a request's path, and that its
// resource did not already bring.
func (c *call) checkPath(ctx context.Context, opts []CallOption, method, path string) error {
	rs := c.guard.rules.Load()
	if len(rs.onPath) == 0 {
		return nil
	}
	if !rs.pathMethods {
		method = ""
	}
	var buf, seenBuf [8]int
	seen := seenBuf[:0]
	for name := range pattern.RequestNames(method, path) {
		for _, i := range rs.onPathIndex.Match(buf[:], name) {
			s := &rs.onPath[i]
			if s.def.excepts(name) || slices.Contains(seen, i) || slices.Contains(c.plan.defs, s.def) {
				continue
			}
			seen = append(seen, i)
			if err := c.checkList(ctx, opts, s); err != nil {
				return err
			}
			s.passed.Inc(&c.stripe)
		}
	}
	return nil
}
