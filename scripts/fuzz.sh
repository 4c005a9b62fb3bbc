#!/usr/bin/env bash
# Runs each fuzz target for the given time, since go test takes only one at once.
set -euo pipefail
cd "$(dirname "$0")/.."

git grep --untracked -oE '^func Fuzz[[:alnum:]_]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do
	echo "$target ($file)"
	go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" "./$(dirname "$file")"
done
