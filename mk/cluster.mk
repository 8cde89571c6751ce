.PHONY: bench-cluster scale soak

# Cluster rules beside the peers, on a Redis of its own. ARGS=-accuracy measures
# what leases admit, and ARGS=-faults what an outage does.
bench-cluster:
	sh scripts/ensure-redis.sh
	cd bench && go run ./cluster $(ARGS)

# Fleets of up to 1,000 instances, on a simulated clock.
scale:
	WEIR_SCALE=1 go test -count=1 -v -run TestScale ./internal/fleet

# Four processes and Redis under load and faults.
LENGTH ?= 10m
soak:
	sh scripts/ensure-redis.sh
	go run ./internal/testkit/soak -length $(LENGTH)
