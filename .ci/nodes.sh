#!/usr/bin/env bash
# Installs some versions of node from conda-forge, each in a prefix of its own,
# and the TypeScript compiler, and prints the directory of those. The system's
# node stands for its own version, since that may be an official build.
set -euo pipefail

tools=${GOSTACK_TOOLS:-${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/gostack-tools}
system=$(node --version 2>/dev/null || true)
with_npm=$PATH
for version in "$@"; do
    [[ $system == "v$version."* ]] && continue
    [[ -x $tools/node$version/bin/node ]] || micromamba create -y -q -p "$tools/node$version" -c conda-forge "nodejs=$version" >&2
    with_npm=$tools/node$version/bin:$PATH
done
[[ -f $tools/typescript/node_modules/typescript/lib/tsc.js ]] ||
    PATH=$with_npm npm install --no-audit --no-fund --ignore-scripts --prefix "$tools/typescript" typescript@5.9.3 >&2
echo "$tools"
