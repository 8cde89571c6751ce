.PHONY: bench-gateway bench-rules fuzz-rules

FUZZTIME ?= 20s

# The gateway's throughput, beside a bare reverse proxy's.
bench-gateway:
	cd bench && go run ./gateway $(ARGS)

# The time to load 10,000 rules into a guard.
bench-rules:
	go test -run '^$$' -bench Load -count 5 ./rulefile

# Fuzzes each reader of rules files and of request paths.
fuzz-rules:
	@set -e; for target in rulefile:Parse rulefile:Duration rulefile/sentinel:Import cmd/weir/internal/gateway:Path cmd/weir/internal/gateway:Name; do \
		go test -run '^$$' -fuzz "^Fuzz$${target#*:}$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s ./$${target%:*}; \
	done
