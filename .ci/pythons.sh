#!/usr/bin/env bash
# Installs the Pythons of some versions from conda-forge, each in a prefix of
# its own, and prints the directory of those. A t marks a free-threaded build.
set -euo pipefail

tools=${GOSTACK_TOOLS:-${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/gostack-tools}
for version in "$@"; do
    package=python=$version
    [[ $version == *t ]] && package=python-freethreading=${version%t}
    [[ -x $tools/python$version/bin/python3 ]] || micromamba create -y -q -p "$tools/python$version" -c conda-forge "$package" >&2
done
echo "$tools"
