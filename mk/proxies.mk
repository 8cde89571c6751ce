.PHONY: bench-envoy bench-forward-auth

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
