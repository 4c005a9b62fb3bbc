#!/bin/sh
# Lints and type-checks the web console. Needs Node.js 20 or later.
set -eu
cd "$(dirname "$0")"
npm ci --no-audit --no-fund --ignore-scripts
npx --no -- biome ci --error-on-warnings
npx --no -- tsc
