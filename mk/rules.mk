.PHONY: bench-gateway bench-rules

# The gateway's throughput, beside a bare reverse proxy's.
bench-gateway:
	cd bench && go run ./gateway $(ARGS)

# The time to load 10,000 rules into a guard.
bench-rules:
	go test -run '^$$' -bench Load -count 5 ./rulefile
