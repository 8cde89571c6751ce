#!/usr/bin/env bash
# Installs nginx and Caddy, which run the configs in docs/forward-auth.md, unless
# they are already on PATH.
set -euo pipefail

bin="$(cd "$(dirname "$0")/.." && pwd)/.tools/bin"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
mkdir -p "$bin"

# The package is unpacked and not installed, which would start a server.
from_apt() {
	(cd "$work" && apt-get download -qq "$1") &&
		dpkg-deb -x "$work/$1"_*.deb "$work/$1" &&
		cp "$work/$1"/usr/*bin/"$1" "$bin/"
}

for program in nginx caddy; do
	if PATH="$bin:$PATH" command -v "$program" >/dev/null; then
		continue
	elif command -v apt-get >/dev/null && { from_apt "$program" || { apt-get update -qq && from_apt "$program"; }; }; then
		continue
	elif command -v brew >/dev/null && brew install "$program"; then
		continue
	fi
	echo "could not install $program: put it on PATH" >&2
	exit 1
done
