package adaptive

import (
	"cmp"

	"github.com/weir-go/weir/internal/field"
	"github.com/weir-go/weir/internal/shed"
	"github.com/weir-go/weir/rule"
)

// Shedder applies one [Rule] to the process as a whole, and makes a [Gate] for
// each resource. It holds one goroutine, one pipe, and at most 3 MB for each
// bottleneck that is full. It is safe for concurrent use. Make one with [New].
type Shedder struct{ shedder *shed.Shedder }

// Option configures a [Shedder].
type Option func(*config) error

type config = shed.Config

// WithCPUQuota states how many cores the process may use, for a sandbox that
// shows more than it grants. By default a Shedder detects it.
func WithCPUQuota(cores float64) Option {
	return func(c *config) error {
		c.CPUQuota = cores
		return shed.CheckQuota("adaptive", cores)
	}
}

// WithChangeFunc has notify called when shedding begins and ends. It must not block.
func WithChangeFunc(notify func(Change)) Option {
	return func(c *config) error {
		c.OnChange = func(change shed.Change) { notify(Change(change)) }
		return nil
	}
}

// New starts a Shedder. It ignores the rule's Scope and params: see [Gate.AdmitTenant]. The error for an invalid
// rule is a [rule.Faults].
func New(r Rule, opts ...Option) (*Shedder, error) {
	alone, err := r.alone()
	var cfg config
	for _, opt := range opts {
		err = cmp.Or(err, opt(&cfg))
	}
	if err != nil {
		return nil, err
	}
	return &Shedder{shed.New(alone, cfg)}, nil
}

func (r Rule) alone() (shed.Settings, error) {
	var f field.Faults
	f.NoConditions(r.Scope)
	r.Scope = rule.Scope{Name: string(rule.KindAdaptive), Resource: "*"}
	return shed.SettingsOf(r.MaxCPU, r.TargetDelay, false), append(f, r.Validate()...).Of(rule.KindAdaptive, r.Name).Err()
}

// Update changes the rule, and keeps what has been learned. It refuses what
// [New] does.
func (s *Shedder) Update(r Rule) error {
	alone, err := r.alone()
	if err == nil {
		s.shedder.Update(alone)
	}
	return err
}

// Status reads the CPU, and reports it with the latest reading of the queue.
func (s *Shedder) Status() Status { return Status(s.shedder.Status()) }

// Close ends the Shedder's goroutine. Its gates admit every call from then on.
func (s *Shedder) Close() { s.shedder.Close() }

// Gate admits the calls of one resource. It takes about 1 KB, needs no
// closing, and is safe for concurrent use. Make one with [Shedder.NewGate].
type Gate struct {
	shedder *shed.Shedder
	gate    *shed.Gate
}

// NewGate returns a gate for one resource. The Shedder lets go of it soon after its last call.
func (s *Shedder) NewGate(resource string) *Gate {
	return &Gate{s.shedder, s.shedder.NewGate(resource)}
}

// Status reports the resource's limit and what it was found from.
func (g *Gate) Status() GateStatus { return GateStatus(g.gate.Status()) }

// OverloadError is a gate's refusal of a call. It is plain data.
type OverloadError struct{ Cause Cause }

// Error names the cause.
func (e *OverloadError) Error() string { return "adaptive: overloaded: " + string(e.Cause) }

// Ticket stands for one admitted call. The zero value stands for none. It is not
// safe for concurrent use.
type Ticket struct {
	gate   *Gate
	ticket shed.Ticket
}

// Admit returns a ticket for a call that may go ahead, or else an [*OverloadError].
func (g *Gate) Admit(p rule.Priority) (Ticket, error) { return g.AdmitTenant(p, "", 1) }

// AdmitTenant is like [Gate.Admit], but tenants, and not resources, share what is full,
// in proportion to their weights. A weight below 1 counts as 1.
func (g *Gate) AdmitTenant(p rule.Priority, tenant string, weight int) (Ticket, error) {
	ticket, refused := g.gate.Admit(g.shedder.Now(), shed.Call{Priority: p, Tenant: tenant, Weight: weight})
	if refused != "" {
		return Ticket{}, &OverloadError{refused}
	}
	return Ticket{g, ticket}, nil
}

// Done reports how the call ended, and empties the ticket. A copy of the ticket
// must not report again.
func (t *Ticket) Done(outcome rule.Outcome) {
	if g := t.gate; g != nil {
		g.gate.Done(t.ticket, g.shedder.Now(), outcome)
		*t = Ticket{}
	}
}
