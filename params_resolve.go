package weir

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/weir-go/weir/internal/clientaddr"
	"github.com/weir-go/weir/internal/field"
)

// findOption returns the last option that gives a param, or else the zero one.
func findOption(opts []CallOption, name string) CallOption {
	if o := lastOption(opts, name); o != nil {
		return *o
	}
	return CallOption{}
}

// lastOption is findOption without the copy. It returns nil if there is none.
func lastOption(opts []CallOption, name string) *CallOption {
	for i := len(opts) - 1; i >= 0; i-- {
		if o := &opts[i]; o.name == name && (o.kind == optionParam || o.kind == optionValues) {
			return o
		}
	}
	return nil
}

func (o CallOption) isEmpty() bool { return o.kind == optionParam && o.value == "" }

// gives is the opposite of isEmpty, for an option that may be nil.
func gives(o *CallOption) bool { return o != nil && (o.kind != optionParam || o.value != "") }

func (o CallOption) first() string {
	if o.kind == optionValues {
		return (*o.values)[0]
	}
	return o.value
}

// all returns the param's values. The caller must not change them.
func (o CallOption) all() []string {
	if o.kind == optionValues {
		return *o.values
	}
	return []string{o.value}
}

// resolveParam returns a param from the call, or else from the nearest part of its
// context that has it. A call that is itself a request borrows no part of another.
// The result has no name if nothing knows of the param.
func resolveParam(ctx context.Context, opts []CallOption, name string, isRequest bool) CallOption {
	found := findOption(opts, name)
	if !found.isEmpty() {
		return found
	}
	for c := carrierOf(ctx); c != nil; c = carrierOf(c.Context) {
		if value, ok := findParam(c.options(), name); ok {
			return Param(name, value)
		}
		if c.params == nil || isRequest && field.IsPartOfRequest(name) {
			continue
		}
		// An inner pass has the request as the middleware between has left it.
		isRequest = true
		o := c.params.Param(name, c.entry().inFlight())
		if !o.isEmpty() {
			return o
		}
		found.name = cmp.Or(found.name, o.name)
	}
	if name == field.ParentParam {
		return Param(name, parentResource(ctx))
	}
	return found
}

// parentResource returns the resource of the innermost call in flight that has marked
// the context, or "".
func parentResource(ctx context.Context) string {
	for c := carrierOf(ctx); c != nil; c = carrierOf(c.Context) {
		if parent := c.entry(); parent.borrow() {
			resource := parent.call.Resource
			parent.giveBack()
			return resource
		}
	}
	return ""
}

// gatherParams returns the call's options, and after them the params that its rules
// want from its context.
func (c *call) gatherParams(ctx context.Context, opts []CallOption) []CallOption {
	c.gathered = c.gathered[:0]
	for _, name := range c.plan.params[:c.plan.gathers] {
		if gives(lastOption(opts, name)) {
			continue
		}
		if o := resolveParam(ctx, nil, name, c.isRequest); o.name != "" {
			if len(c.gathered) == 0 {
				c.gathered = append(c.gathered, opts...)
			}
			c.gathered, c.several = append(c.gathered, o), c.several || o.kind == optionValues
			if name == clientaddr.Param && c.plan.checksAddress {
				c.gathered = append(c.gathered, resolveParam(ctx, nil, clientaddr.UnverifiedParam, c.isRequest))
			}
		}
	}
	if len(c.gathered) > 0 {
		opts = c.gathered
	}
	for i := range c.plan.watched {
		if w := &c.plan.watched[i]; !w.seen.Load() {
			w.observe(c.guard, findOption(opts, w.as))
		}
	}
	return opts
}

// paramWatch notices a param of a rule that no call has.
type paramWatch struct {
	def    *definition
	name   string
	seen   atomic.Bool
	missed atomic.Int64
}

// watchedParam is a watch, and the name under which a plan's calls give its param.
type watchedParam struct {
	*paramWatch
	as string
}

// A warning waits for so many calls in a row, from the first, to lack the param.
const (
	missesIfUnknown = 10  // nothing offers the param
	missesIfEmpty   = 100 // it is offered, as a header is, but has no value
	optionalFactor  = 10  // the rule expects some calls to lack it
)

// see notes a call that has the param.
func (w *paramWatch) see(g *Guard) {
	w.seen.Store(true)
	if w.missed.Load() >= missesIfUnknown {
		g.warnings.Withdraw(func(old Warning) bool { return old.Code == warnMissingParam && old.Rule == w.def.id })
	}
}

// patience returns how many calls may lack the param as this one does.
func patience(o *CallOption) int64 {
	if o.name == "" {
		return missesIfUnknown
	}
	return missesIfEmpty
}

func (w *paramWatch) observe(g *Guard, o CallOption) {
	if !o.isEmpty() {
		w.see(g)
		return
	}
	d, enough, effect := w.def, patience(&o), "so the rule cannot tell callers apart"
	switch {
	case d.limit != nil && !slices.Contains(d.form.Params, w.name):
		enough, effect = enough*optionalFactor, "so every key has the base limit"
	case d.limit != nil && d.limit.SkipMissing:
		enough, effect = enough*optionalFactor, "so the rule has limited none"
	case d.form.Joins():
		effect = "so the rule's keys go by its other params alone"
	case d.limit != nil:
		effect = "so all callers share one limit"
	}
	if missed := w.missed.Add(1); missed >= enough {
		w.warn(g, o, missed, effect)
	}
}

// observeCondition stops counting once it has warned, as a param may rightly be rare.
func (w *paramWatch) observeCondition(g *Guard, o *CallOption) {
	switch enough := patience(o) * optionalFactor; {
	case gives(o):
		w.see(g)
	case w.missed.Load() < enough && w.missed.Add(1) == enough:
		w.warn(g, *o, enough, "so the rule's condition has told none apart")
	}
}

func (w *paramWatch) warn(g *Guard, o CallOption, missed int64, effect string) {
	d := w.def
	if !g.warnings.Wants(warnMissingParam, d.id) {
		return
	}
	fix := "check its spelling, and that it is set before the guard is asked"
	switch {
	case w.name == field.ParentParam:
		fix = "make the call with the context that Do, Entry.Context or a server adapter gives"
	case o.name == "":
		fix = "pass it with Param, ContextWithParams or an adapter's WithParam, or name one that requests have: " + field.RequestParams
	}
	problem := fmt.Sprintf("none of %d calls to %q had the param %q, %s", missed, d.Resource, w.name, effect)
	g.Warn(Warning{Code: warnMissingParam, Rule: d.id, Problem: problem, Fix: fix})
}
