#!/usr/bin/env bash
# Runs each fuzz target whose "directory:Name" matches $2, for the time $1.
set -euo pipefail

targets=$(grep -rEo --include='*_test.go' --exclude-dir=.tools '^func Fuzz\w+' . | sed -E 's|/[^/]+:func |:|' | sort | grep -E "$2")
for target in $targets; do
	echo "$target"
	(cd "${target%:*}" && go test -run '^$' -fuzz "^${target#*:}\$" -fuzztime "$1" -fuzzminimizetime 20x)
done
