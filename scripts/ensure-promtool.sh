#!/usr/bin/env bash
# Installs promtool, which checks the alert rules and the dashboard's queries,
# unless it is already on PATH.
set -euo pipefail

bin="$(cd "$(dirname "$0")/.." && pwd)/.tools/bin"
if PATH="$bin:$PATH" command -v promtool >/dev/null; then
	exit 0
fi

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
mkdir -p "$bin"

# The package is unpacked and not installed, which would start a server. Newer
# releases have promtool in a package of its own.
from_apt() {
	local package=prometheus
	if apt-cache show promtool 2>/dev/null | grep '^Filename:' >/dev/null; then
		package=promtool
	fi
	(cd "$work" && apt-get download -qq "$package") &&
		dpkg-deb -x "$work"/*.deb "$work/root" &&
		cp "$work/root/usr/bin/promtool" "$bin/"
}

if command -v apt-get >/dev/null && { from_apt || { apt-get update -qq && from_apt; }; }; then
	exit 0
elif command -v brew >/dev/null && brew install prometheus; then
	exit 0
fi
echo "could not install promtool: put it on PATH (it ships with Prometheus)" >&2
exit 1
