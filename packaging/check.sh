#!/usr/bin/env bash
# Usage: packaging/check.sh
#
# Checks the ways to install gostack, on a Debian system, as root or with sudo.
# It builds the packages for this machine, installs the deb, uses it, and removes
# it again. Then it runs "go install" in a fresh clone.
#
# It needs git, man-db, rpm, bash-completion, zsh and fish.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD commit=$(git rev-parse HEAD)

fail() {
    echo "check.sh: $1" >&2
    exit 1
}

# expect TEXT COMMAND... fails unless the command succeeds and prints the text.
expect() {
    local output
    output=$("${@:2}") || fail "\"${*:2}\" failed"
    [[ $output == *"$1"* ]] || fail "\"${*:2}\" did not print \"$1\", but: $output"
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

for tool in dpkg man rpm zsh fish; do
    command -v $tool >/dev/null || fail "it needs $tool"
done
[[ -r /usr/share/bash-completion/bash_completion ]] || fail "it needs bash-completion"
if dpkg --status gostack &>/dev/null; then
    fail "a gostack package is installed, and this would remove it"
fi

work=$(mktemp -d) installed=
clean() {
    [[ -z $installed ]] || as_root dpkg --purge gostack >/dev/null
    rm -rf "$work"
}
trap clean EXIT
mkdir "$work/elsewhere"

runs_the_demo() {
    (cd "$work/elsewhere" && expect demo.transfer "$1" demo && expect "commit $commit" "$1" --version)
}

echo "== the packages"
DIST=$work/dist bash packaging/dist.sh "$(go env GOHOSTARCH)"
(cd "$work/dist" && sha256sum --check --quiet SHA256SUMS)
for file in bin/gostack share/{man/man1/gostack.1.gz,bash-completion/completions/gostack,zsh/site-functions/_gostack,fish/vendor_completions.d/gostack.fish}; do
    expect "/usr/$file" rpm --dbpath "$work/rpmdb" --query --list --package "$work"/dist/*.rpm
done

echo "== the installed deb"
installed=yes
# Slim images tell dpkg to leave manuals out.
as_root dpkg --path-include='/usr/share/*' --install "$work"/dist/*.deb >/dev/null
runs_the_demo /usr/bin/gostack
expect "CGO_ENABLED=0" go version -m /usr/bin/gostack
expect "--sysroot DIR" man gostack
for shell in bash zsh fish; do
    expect demo bash packaging/complete.sh $shell "gostack de"
    expect json bash packaging/complete.sh $shell "gostack core --format j"
done

echo "== go install in a fresh clone"
git clone --quiet "$root" "$work/clone"
git -C "$work/clone" checkout --quiet --detach "$commit"
# This flag is Go's default, which a machine's own GOFLAGS may have turned off.
(cd "$work/clone" && GOFLAGS=-buildvcs=auto GOBIN=$work/bin go install)
runs_the_demo "$work/bin/gostack"

echo "ok"
