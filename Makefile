# Tools that the targets install for themselves.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

MODULES := $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path './.tools/*'))
LINTER := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

FUZZTIME ?= 20s

.PHONY: test fuzz lint bench bench-wide check-install tools

# Every test of every module, with the race detector and with none skipped.
test: tools
	@set -e; for module in $(MODULES); do (cd $$module && WEIR_NO_SKIP=1 go test -race ./...); done
	go test -run 'Alloc|Memory' ./...

# Every fuzz target in turn. ONLY=regexp picks them by directory or name.
fuzz:
	bash scripts/fuzz.sh $(FUZZTIME) '$(ONLY)'

tools:
	@set -e; for script in $(wildcard scripts/ensure-*.sh); do bash $$script; done

lint: .tools/bin/golangci-lint
	@set -e; for module in $(MODULES); do (cd $$module && go vet ./... && golangci-lint run ./...); done

.tools/bin/golangci-lint:
	GOBIN=$(CURDIR)/.tools/bin go install $(LINTER)

# The cost of a call, as ratios to the peers. ONLY=regexp picks benchmarks.
bench:
	cd bench && go run ./ratios -only '$(ONLY)'

# Every algorithm, interface and size, and the slowest single calls.
bench-wide:
	cd bench && go run ./ratios -wide -only '$(ONLY)'

check-install:
	bash scripts/check-install.sh

include $(wildcard mk/*.mk)
