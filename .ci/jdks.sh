#!/usr/bin/env bash
# Installs the JDKs of some versions from conda-forge, each in a prefix of its
# own, and prints the directory of those.
set -euo pipefail

tools=${GOSTACK_TOOLS:-${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/gostack-tools}
for version in "$@"; do
    [[ -x $tools/jdk$version/bin/javac ]] || micromamba create -y -q -p "$tools/jdk$version" -c conda-forge "openjdk=$version" >&2
done
echo "$tools"
