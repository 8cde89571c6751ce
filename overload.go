package weir

import (
	"context"
	"fmt"

	"github.com/weir-go/weir/adaptive"
)

type overloadConfig struct {
	cpuQuota float64
}

// WithCPUQuota states how many cores the process may use, for a sandbox that
// shows more than it grants. By default adaptive rules detect it.
func WithCPUQuota(cores float64) Option {
	return func(c *config) error {
		const most = 1 << 16
		if !(cores > 0 && cores <= most) {
			return fmt.Errorf("weir: WithCPUQuota is %v, want above 0 and at most %d", cores, most)
		}
		c.overload.cpuQuota = cores
		return nil
	}
}

func (g *Guard) newShedder(d *definition) *adaptive.Shedder {
	return adaptive.New(*d.adaptive, adaptive.Config{
		Now:      g.clock.Now,
		CPUQuota: g.overload.cpuQuota,
		OnChange: func(c adaptive.Change) {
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
	gate   *adaptive.Gate
	ticket adaptive.Ticket
}

// passGate passes a calm gate. A call too brief to time takes no ticket, as every
// core would write the gate's count for it. Should such calls turn slow, the
// next ones get new records, and those are timed.
func (c *call) passGate(g *adaptive.Gate) bool {
	return c.weight == 0 && g.Calm() || c.takeCalmTicket(g)
}

func (c *call) takeCalmTicket(g *adaptive.Gate) bool {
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
		priority, nested := c.priority.value, EntryFrom(ctx).inFlight()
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
