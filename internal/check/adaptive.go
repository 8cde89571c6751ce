package check

import (
	"github.com/weir-go/weir/adaptive"
	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/observe"
	"github.com/weir-go/weir/rule"
)

func adaptiveKind() Kind {
	return Kind{Name: rule.KindAdaptive, Reason: rule.ReasonOverload, Start: startAdaptive, GoesStale: true}
}

type adaptiveEngine struct{ shedder *shed.Shedder }

func startAdaptive(plain rule.Rule, previous Engine, env Env) Engine {
	r := shed.Rule(*plain.(*adaptive.Rule))
	running, isRunning := previous.(adaptiveEngine)
	switch {
	case r.Disabled: // it runs no goroutine
		if isRunning {
			running.Close()
		}
		return stateless{Pass{}}
	case isRunning:
		running.shedder.Update(r)
		return running
	}
	return adaptiveEngine{shed.New(r, shed.Config{
		Now:      env.Clock.Now,
		CPUQuota: env.CPUQuota,
		OnChange: func(c shed.Change) {
			env.Publish(observe.Event{Kind: observe.EventOverload, Resource: c.Resource, Active: c.Shedding, Cause: string(c.Cause)})
		},
	})}
}

func (e adaptiveEngine) Bind(resource string, previous Check, _ int64) Check {
	if gate, ok := previous.(*Gate); ok && gate.shedder == e.shedder {
		return gate
	}
	return &Gate{shedder: e.shedder, gate: e.shedder.NewGate(resource)}
}

func (e adaptiveEngine) Report(to *observe.RuleStats) {
	to.Adaptive = new(adaptive.Status(e.shedder.Status()))
}

func (e adaptiveEngine) Close() { e.shedder.Close() }

// Gate is an adaptive rule on one resource.
type Gate struct {
	Base
	shedder *shed.Shedder
	gate    *shed.Gate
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

func (g *Gate) Admit(c *Call, t *Ticket) Verdict {
	if g.TryAdmit(c, t) {
		return Verdict{}
	}
	c.ShedChecked = true
	ticket, cause := g.gate.Admit(c.Now, c.Request.Priority(), c.Request.ParentAdmitted())
	if cause != "" {
		return Verdict{Refuse: rule.ClassUnavailable}
	}
	t.gate, t.Held = ticket, true
	return Verdict{}
}

func (g *Gate) Done(c *Call, t *Ticket, outcome rule.Outcome) {
	c.ReadEnd()
	g.gate.Done(t.gate, c.End, outcome)
}

func (g *Gate) Cancel(_ *Call, t *Ticket) { g.gate.Cancel(t.gate) }

// LongLived gives up the call's slot.
func (g *Gate) LongLived(c *Call, t *Ticket) {
	t.Held = false
	g.Cancel(c, t)
}

func (g *Gate) Report(to *observe.ResourceRule, _ int64) {
	to.Adaptive = new(adaptive.GateStatus(g.gate.Status()))
}
