package weir

import (
	"log/slog"

	"github.com/weir-go/weir/breaker"
)

func (g *Guard) logTo(logger *slog.Logger) {
	g.Subscribe(func(e Event) { logEvent(logger, e) }, EventRules, EventBreaker, EventOverload, EventStore)
}

func logEvent(logger *slog.Logger, e Event) {
	if e.Shadow {
		logger = logger.With("shadow", true)
	}
	switch {
	case e.Kind == EventRules && e.Error != "":
		logger.Error("weir: rules not changed", "source", e.Source, "error", e.Error)
	case e.Kind == EventRules:
		logger.Info("weir: rules changed", "source", e.Source, "version", e.Version)
	case e.Kind == EventBreaker:
		log := logger.Info
		if e.To == breaker.Open || e.To == breaker.ForcedOpen {
			log = logger.Warn
		}
		log("weir: breaker "+string(e.To), "resource", e.Resource, "rule", e.Rule, "was", string(e.From))
	case e.Kind == EventOverload && e.Active:
		logger.Warn("weir: shedding began", "resource", e.Resource, "rule", e.Rule, "cause", e.Cause)
	case e.Kind == EventOverload:
		logger.Info("weir: shedding ended", "resource", e.Resource, "rule", e.Rule)
	case e.Active:
		logger.Error("weir: store is down", "error", e.Error)
	default:
		logger.Info("weir: store is back")
	}
}
