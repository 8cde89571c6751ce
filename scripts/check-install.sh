#!/usr/bin/env bash
# Installs the last commit as a user would, from outside the checkout, in three
# ways: as the README says, through a git URL, and through a module zip. Each time
# the README's program must run, and so must `weir demo`. Last, requiring Weir
# must raise no version in a module with old libraries.
set -euo pipefail

module=github.com/weir-go/weir
checkout=$(git rev-parse --show-toplevel)
commit=$(git rev-parse HEAD)
work=$(mktemp -d)
demo=
trap '[ -z "$demo" ] || kill "$demo"; rm -rf "$work"' EXIT

# A module cache of its own keeps these versions out of the user's. It fills from
# the user's where it can.
upstream="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)"
export GOMODCACHE=$work/cache GOPROXY=$upstream GONOSUMDB=$module GOWORK=off
export GOFLAGS="-modcacherw -trimpath -buildvcs=false"

git init -q -b main "$work/weir"
git -C "$work/weir" pull -q "$checkout" "$commit"

new_module() {
	mkdir "$work/$1"
	cd "$work/$1"
	export GOBIN=$PWD/bin
	go mod init example.test/app 2>/dev/null
	awk '/^```go$/ { inside = 1; next } /^```$/ && inside { exit } inside' "$work/weir/README.md" >main.go
}

verify() {
	go run . | grep -x 'paid <nil>' >/dev/null
	bin/weir demo --listen 127.0.0.1:0 >demo.log 2>&1 &
	demo=$!
	local url=
	for _ in $(seq 100); do
		url=$(grep -io 'dashboard.*http://127.0.0.1:[0-9]*' demo.log | grep -o 'http://.*' | head -n 1) && break
		sleep 0.1
	done
	curl -fsS "${url:?the demo printed no address}/" | grep -i '<title>' >/dev/null
	kill "$demo"
	wait "$demo"
	demo=
	echo "ok: installed $1"
}

new_module readme
eval "$(awk '/^## Install/ { found = 1 } found && /^```/ { if (inside++) exit; next } inside' "$work/weir/README.md")"
verify "as the README says"

new_module git
(
	export GONOPROXY=$module GIT_CONFIG_COUNT=1
	export GIT_CONFIG_KEY_0="url.file://$work/weir.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
	go get "$module@$commit"
	go install "$module/cmd/weir@$commit"
)
verify "through a git URL"

# A module zip leaves out the modules that are nested in it.
version=v0.0.1
versions=$work/proxy/$module/@v
mkdir -p "$versions"
cd "$work/weir"
git ls-files '*/go.mod' | sed 's|^|:!|; s|/go.mod$||' |
	xargs git archive --prefix="$module@$version/" -o "$versions/$version.zip" HEAD -- .
cp go.mod "$versions/$version.mod"
echo "$version" >"$versions/list"
echo "{\"Version\":\"$version\"}" >"$versions/$version.info"
new_module zip
export GOPROXY=file://$work/proxy,$upstream
go get "$module@$version"
go install "$module/cmd/weir@$version"
verify "through a module zip"

new_module old
go mod edit -require=google.golang.org/grpc@v1.65.0 -require=github.com/redis/go-redis/v9@v9.7.3 \
	-require=github.com/prometheus/client_golang@v1.19.0 -require=github.com/stretchr/testify@v1.9.0 \
	-require=golang.org/x/sys@v0.21.0 -require=go.opentelemetry.io/otel@v1.24.0
rm main.go
imports() { printf 'import _ "%s"\n' "$@"; }
{
	echo "package app"
	imports google.golang.org/grpc github.com/redis/go-redis/v9 github.com/prometheus/client_golang/prometheus \
		github.com/stretchr/testify/assert go.opentelemetry.io/otel
} >app.go
go mod tidy
linked() { go list -deps -f '{{with .Module}}{{.Path}} {{.Version}}{{end}}' . | sort -u; }
linked >before
imports "$module"/{weirgrpc,weirprom,weirotel,rulefile,cluster/redisstore,cluster/storetest} >>app.go
go get "$module@$version"
go mod tidy
linked >after
if comm -23 before after | grep .; then
	echo "requiring Weir raised the versions above" >&2
	exit 1
fi
echo "ok: requiring Weir raises no version"
