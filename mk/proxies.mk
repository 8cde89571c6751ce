.PHONY: bench-envoy bench-forward-auth fuzz-proxies

FUZZTIME ?= 20s
RATELIMIT := github.com/envoyproxy/ratelimit/src/service_cmd@v1.4.1-0.20260122083618-3fb702589d36

# weir envoy beside envoyproxy/ratelimit. ARGS="-only speed" picks a part.
bench-envoy: .tools/bin/service_cmd
	bash scripts/ensure-redis.sh
	cd bench && go run ./envoy -original $(CURDIR)/.tools/bin/service_cmd $(ARGS)

# It is in no go.mod, so that no test has to compile it.
.tools/bin/service_cmd:
	GOBIN=$(CURDIR)/.tools/bin go install $(RATELIMIT)

# nginx with weir forward-auth, beside its own limit_req and the gateway.
bench-forward-auth:
	bash scripts/ensure-proxies.sh
	cd bench && go run ./gateway -nginx $(ARGS)

# Fuzzes what reads Envoy's requests and config files, and a proxy's forwarded headers.
fuzz-proxies:
	@set -e; for target in envoy/rls:Request envoy/config:Parse gateway:ForwardAuth; do \
		go test -run '^$$' -fuzz "^Fuzz$${target#*:}$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./cmd/weir/internal/$${target%:*}; \
	done
