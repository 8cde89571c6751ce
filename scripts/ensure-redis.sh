#!/bin/sh
# Installs redis-server when it is missing: from Debian or conda-forge, or else Homebrew.
set -eu

tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
PATH="$tools/bin:$PATH"

have() { command -v "$1" >/dev/null 2>&1; }

if have redis-server; then
	exit 0
fi

sudo=
if [ "$(id -u)" -ne 0 ]; then
	sudo="sudo -n"
fi

# Debian's redis-server is a link to a program in redis-tools, plus a system
# service that the tests have no use for.
from_debian() {
	have apt-get && $sudo apt-get update -qq &&
		$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends redis-tools &&
		link /usr/bin/redis-check-rdb
}

from_conda_forge() {
	have "$1" && "$1" create -y -q -p "$tools/redis" --override-channels -c conda-forge redis-server &&
		link "$tools/redis/bin/redis-server"
}

link() { mkdir -p "$tools/bin" && ln -sf "$1" "$tools/bin/redis-server"; }

echo "installing redis-server" >&2
from_debian || from_conda_forge micromamba || from_conda_forge conda || { have brew && brew install redis; } || {
	echo "could not install redis-server: put one on PATH, or install Homebrew or micromamba" >&2
	exit 1
}
redis-server --version
