package events

import (
	"log/slog"

	"github.com/weir-go/weir/observe"

	"github.com/weir-go/weir/breaker"
)

// LogTo logs changes of state, and never a call.
func (b *Bus) LogTo(logger *slog.Logger) {
	b.Subscribe(func(e observe.Event) { logEvent(logger, e) }, observe.EventRules, observe.EventBreaker, observe.EventOverload, observe.EventStore, observe.EventAction)
}

func logEvent(logger *slog.Logger, e observe.Event) {
	if e.Shadow {
		logger = logger.With("shadow", true)
	}
	if e.SharedWith != "" {
		logger = logger.With("shared_with", e.SharedWith)
	}
	switch {
	case e.Kind == observe.EventRules && e.Error != "":
		logger.Error("weir: rules not changed", "source", e.Source, "error", e.Error)
	case e.Kind == observe.EventRules:
		logger.Info("weir: rules changed", "source", e.Source, "version", e.Version)
	case e.Kind == observe.EventBreaker:
		log := logger.Info
		if e.To == breaker.Open || e.To == breaker.ForcedOpen {
			log = logger.Warn
		}
		log("weir: breaker "+string(e.To), "resource", e.Resource, "rule", e.Rule, "was", string(e.From))
	case e.Kind == observe.EventOverload && e.Active:
		logger.Warn("weir: shedding began", "resource", e.Resource, "rule", e.Rule, "cause", e.Cause)
	case e.Kind == observe.EventOverload:
		logger.Info("weir: shedding ended", "resource", e.Resource, "rule", e.Rule)
	case e.Kind == observe.EventAction && e.Error != "":
		logger.Error("weir: action not applied", "action", e.Action, "error", e.Error)
	case e.Kind == observe.EventAction && e.Active:
		logger.Warn("weir: action applied", "action", e.Action)
	case e.Kind == observe.EventAction:
		logger.Info("weir: action ended", "action", e.Action)
	case e.Active:
		logger.Error("weir: store is down", "error", e.Error)
	default:
		logger.Info("weir: store is back")
	}
}
