package weir

import (
	"context"
	"slices"

	"github.com/weir-go/weir/internal/pattern"
	"github.com/weir-go/weir/internal/shed"
)

type overloadConfig struct {
	cpuQuota float64
}

// WithCPUQuota states how many cores the process may use, for a sandbox that
// shows more than it grants. By default adaptive rules detect it.
func WithCPUQuota(cores float64) Option {
	return func(c *config) error {
		c.overload.cpuQuota = cores
		return shed.CheckQuota("weir", cores)
	}
}

func (g *Guard) newShedder(d *definition) *shed.Shedder {
	return shed.New(shed.Rule(*d.adaptive), shed.Config{
		Now:      g.clock.Now,
		CPUQuota: g.overload.cpuQuota,
		OnChange: func(c shed.Change) {
			g.events.publish(Event{
				Kind: EventOverload, Resource: c.Resource, Rule: d.id,
				Active: c.Shedding, Cause: string(c.Cause), Shadow: g.inShadow(d.id),
			})
		},
	})
}

// gateHold is the adaptive slots that a call holds.
type gateHold []heldGate

type heldGate struct {
	gate   *shed.Gate
	ticket shed.Ticket
}

// passGate passes a calm gate. A call too brief to time takes no ticket, as every
// core would write the gate's count for it. Should such calls turn slow, the
// next ones get new records, and those are timed.
func (c *call) passGate(g *shed.Gate) bool {
	return c.weight == 0 && g.Calm() || c.takeCalmTicket(g)
}

func (c *call) takeCalmTicket(g *shed.Gate) bool {
	ticket, calm := g.AdmitCalm(c.now)
	if calm {
		c.gateHold = append(c.gateHold, heldGate{g, ticket})
	}
	return calm
}

func (c *call) enterGates(ctx context.Context) error {
	for i := range c.plan.gates {
		s := &c.plan.gates[i]
		if c.passGate(s.gate) {
			continue
		}
		c.contested = true
		priority, nested := c.priority.value, underVouchedCall(ctx, s.def)
		if !c.priority.set {
			priority = carriedPriority(ctx)
		}
		switch ticket, refused := s.gate.Admit(c.now, priority, nested); {
		case refused == "":
			c.gateHold = append(c.gateHold, heldGate{s.gate, ticket})
		case s.shadow:
			c.shadow(s, "")
		default:
			c.cancelGates()
			return c.refuse(s, "", 0)
		}
	}
	return nil
}

// underVouchedCall reports whether ctx is that of a call in flight which passed an
// adaptive rule, or which d excepts. Any other was never up for shedding, and
// sparing the calls under it would leave nothing to shed.
func underVouchedCall(ctx context.Context, d *definition) bool {
	for c := carrierOf(ctx); c != nil; c = carrierOf(c.Context) {
		if outer := (Entry{call: c.call, generation: c.generation}); outer.borrow() {
			gated := slices.ContainsFunc(outer.call.plan.gates, func(s step) bool { return !s.shadow || d.Shadow })
			resource := outer.call.resource
			outer.giveBack()
			if gated || d.excepts(pattern.ParseName(resource)) {
				return true
			}
		}
	}
	return false
}

func (c *call) cancelGates() {
	for _, h := range c.gateHold {
		h.gate.Cancel(h.ticket)
	}
	c.gateHold = c.gateHold[:0]
}

func (c *call) exitGates(now int64, outcome Outcome) {
	for i := range c.gateHold {
		h := &c.gateHold[i]
		h.gate.Done(h.ticket, now, outcome)
	}
	c.gateHold = c.gateHold[:0]
}
