package check

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/internal/keytable"
	"github.com/weir-go/weir/internal/mask"
	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
)

func adaptiveKind() Kind {
	return Kind{Name: rule.KindAdaptive, Reason: rule.ReasonOverload, Start: startAdaptive, GoesStale: true}
}

// adaptiveEngine lasts through the versions of a rule.
type adaptiveEngine struct {
	shedder *shed.Shedder
	rule    atomic.Pointer[adaptive.Rule]
	mask    mask.Policy
}

func startAdaptive(plain rule.Rule, previous Engine, env Env) Engine {
	r := plain.(*adaptive.Rule)
	settings := shed.SettingsOf(r.MaxCPU, r.TargetDelay, r.Shadow)
	running, isRunning := previous.(*adaptiveEngine)
	// The tenants that it remembers are values of one param, and are masked as that.
	if isRunning && !r.Disabled && r.FairBy == running.rule.Load().FairBy {
		running.rule.Store(r)
		running.shedder.Update(settings)
		return running
	}
	if isRunning {
		running.Close()
	}
	if r.Disabled { // it runs no goroutine
		return stateless{Pass{}}
	}
	e := &adaptiveEngine{mask: env.Mask, shedder: shed.New(settings, shed.Config{
		Now:      env.Clock.Now,
		CPUQuota: env.CPUQuota,
		OnChange: func(c shed.Change) { env.Publish(overloadEvent(c)) },
	})}
	e.rule.Store(r)
	return e
}

func overloadEvent(c shed.Change) observe.Event {
	const named = 5
	e := observe.Event{Kind: observe.EventOverload, Resource: c.Resource, Active: c.Shedding, Cause: string(c.Cause)}
	others := c.SharedWith
	if len(others) > named {
		others = append(slices.Clone(others[:named]), "and others")
	}
	e.SharedWith = strings.Join(others, ", ")
	return e
}

func (e *adaptiveEngine) Bind(resource string, previous Check, _ int64) Check {
	if gate, ok := previous.(*Gate); ok && gate.engine == e {
		return gate
	}
	return &Gate{engine: e, gate: e.shedder.NewGate(resource)}
}

func (e *adaptiveEngine) Report(to *observe.RuleStats) {
	to.Adaptive = new(adaptive.Status(e.shedder.Status()))
	for _, b := range to.Adaptive.Bottlenecks {
		for i, share := range b.Shed {
			if share.Tenant {
				b.Shed[i].Name = e.mask.Show(e.rule.Load().FairBy, share.Name)
			}
		}
	}
}

// describe reads what the shedder needs to know of a call.
func (e *adaptiveEngine) describe(from Request) shed.Call {
	call := shed.Call{Priority: from.Priority(), Nested: from.ParentAdmitted()}
	r := e.rule.Load()
	if r.FairBy != "" {
		call.Tenant = keytable.Group(r.FairBy, from.Param(r.FairBy))
	}
	if r.WeightBy != "" {
		call.Weight = r.Weights[from.Param(r.WeightBy)]
	}
	return call
}

func (e *adaptiveEngine) Close() { e.shedder.Close() }

// Gate is an adaptive rule on one resource.
type Gate struct {
	Base
	engine *adaptiveEngine
	gate   *shed.Gate
}

// TryAdmit passes a calm gate. When it reports false, ask Admit.
//
// A call that is too brief to time takes no ticket, as every core would write the
// gate's count for it. Should such calls turn slow, the next ones are timed.
func (g *Gate) TryAdmit(c *Call, t *Ticket) bool {
	return !c.Sampled && g.gate.Calm() || g.takeCalmTicket(c, t)
}

func (g *Gate) takeCalmTicket(c *Call, t *Ticket) bool {
	t.gate, t.Held = g.gate.AdmitCalm(c.Now)
	return t.Held
}

// Admit implements [Check].
func (g *Gate) Admit(c *Call, t *Ticket) Verdict {
	if g.TryAdmit(c, t) {
		return Verdict{}
	}
	c.ShedChecked = true
	call := g.engine.describe(c.Request)
	ticket, cause := g.gate.Admit(c.Now, call)
	if cause != "" {
		return Verdict{Refuse: rule.ClassUnavailable, Value: call.Tenant}
	}
	t.gate, t.Held = ticket, true
	return Verdict{}
}

// Done implements [Check].
func (g *Gate) Done(c *Call, t *Ticket, outcome rule.Outcome) {
	c.ReadEnd()
	g.gate.Done(t.gate, c.End, outcome)
}

// Cancel implements [Check].
func (g *Gate) Cancel(_ *Call, t *Ticket) { g.gate.Cancel(t.gate) }

// LongLived gives up the call's slot.
func (g *Gate) LongLived(c *Call, t *Ticket) {
	t.Held = false
	g.Cancel(c, t)
}

// Report implements [Check].
func (g *Gate) Report(to *observe.ResourceRule, _ int64) {
	to.Adaptive = new(adaptive.GateStatus(g.gate.Status()))
}
