#!/usr/bin/env bash
# run.sh CACHE: plays the client scenarios of the official MCP conformance suite, which it installs in CACHE.
# It fails unless exactly the scenarios in expected-failures.yml fail. Build the workspace's tests first.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=$1

[ -x "$cache/node/bin/node" ] ||
  micromamba create --yes --quiet --prefix "$cache/node" --channel conda-forge nodejs=22
export PATH=$cache/node/bin:$PATH
npm install --silent --ignore-scripts --prefix "$cache" @modelcontextprotocol/conformance@0.1.16

# The suite gives its command to a shell, so that holds no path.
cd "${CARGO_TARGET_DIR:-$here/../../../target}/debug"
play() {
  node --require "$here/../on-loopback.cjs" "$cache/node_modules/@modelcontextprotocol/conformance/dist/index.js" \
    client --command ./agents --timeout 60000 --expected-failures "$here/expected-failures.yml" "$@"
}

# Together these are the suite `all`. That plays everything at once, and `sse-retry` then measures the machine's load.
for scenario in initialize tools_call elicitation-sep1034-client-defaults sse-retry; do
  play --scenario "$scenario"
done
for suite in auth backcompat draft extensions; do
  play --suite "$suite"
done
