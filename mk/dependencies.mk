.PHONY: test-newest update-newest

# go.mod has the oldest versions that Weir allows, and this has the newest.
NEWEST := $(CURDIR)/.ci/newest.mod

# Tests the packages that import a library on its newest version. The flag is in
# GOFLAGS so that it also reaches the programs that the tests build.
test-newest: tools
	@set -e; export GOFLAGS="$$(go env GOFLAGS) -modfile=$(NEWEST)"; \
	packages=$$(go list -f '{{.ImportPath}}{{range .Imports}} {{.}}{{end}}' ./... | \
		sed -E 's, github.com/(weir-go/weir|stretchr/testify)[^ ]*,,g' | awk '/ [^ \/]+\./ { print $$1 }'); \
	WEIR_NO_SKIP=1 go test $$packages

# Run it after a change to go.mod, and to take in new releases.
update-newest:
	sed '/^\/\//d' go.mod > $(NEWEST)
	go get -modfile=$(NEWEST) $$(go list -m -f '{{if not (or .Main .Indirect)}}{{.Path}}@latest{{end}}' all)
	go mod tidy -modfile=$(NEWEST)
