package main

import (
	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/fleetrules"
)

// follow applies the fleet's rules. A gateway with no rules file has no others, so
// it forwards nothing until they are in force.
func (g *gatewayFlags) follow(store cluster.Store) *fleetrules.Follower {
	follower, err := fleetrules.Follow(g.cfg.Guard, store)
	logger := g.cfg.Logger.With("namespace", g.redis.namespace)
	switch hasFile := g.rules != ""; {
	case err != nil && hasFile:
		logger.Warn("serving with the file's rules alone until the fleet's can be read", "error", err)
	case err != nil:
		logger.Error("answering 503 until the fleet has rules and they can be read", "error", err)
		g.cfg.Ready = follower.Ready()
	case !hasFile && follower.Applied().Version == (cluster.Version{}):
		logger.Warn("the fleet has no rules yet, so every request passes: save some, or check --namespace")
	}
	return follower
}
