.PHONY: bench-envoy fuzz-proxies

FUZZTIME ?= 20s
RATELIMIT := github.com/envoyproxy/ratelimit/src/service_cmd@v1.4.1-0.20260122083618-3fb702589d36

# weir envoy beside envoyproxy/ratelimit. ARGS="-only speed" picks a part.
bench-envoy: .tools/bin/service_cmd
	bash scripts/ensure-redis.sh
	cd bench && go run ./envoy -original $(CURDIR)/.tools/bin/service_cmd $(ARGS)

# It is in no go.mod, so that no test has to compile it.
.tools/bin/service_cmd:
	GOBIN=$(CURDIR)/.tools/bin go install $(RATELIMIT)

# Fuzzes what reads Envoy's requests and config files.
fuzz-proxies:
	@set -e; for target in envoy/rls:Request envoy/config:Parse; do \
		go test -run '^$$' -fuzz "^Fuzz$${target#*:}$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./cmd/weir/internal/$${target%:*}; \
	done
