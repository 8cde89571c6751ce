.PHONY: bench-overload plot-overload simulate cross

# Goodput under overload, beside the peers. The whole table takes over an hour;
# ARGS="-run ^routes/ -procs 2 -guards weir" picks a part, and ARGS=-h lists the flags.
bench-overload:
	sh scripts/install-overload-servers.sh
	cd bench && go run ./overload $(ARGS)

plot-overload:
	cd bench && svg=$$(go run ./overload -curve -procs 2 -span 6s | go run ./overload -plot) && echo "$$svg" > ../docs/adaptive.svg

# Goodput and false shedding of adaptive rules on generated services, in simulated time.
simulate:
	go test ./internal/shed -run Generated -v -shapes 300 -seed 5000

# Builds for each system without cgo, and for this one with it.
cross:
	@set -e; for target in linux/amd64 linux/arm64 linux/386 darwin/amd64 darwin/arm64 windows/amd64; do \
		echo $$target; CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go build ./...; \
	done
	CGO_ENABLED=1 go build ./...
