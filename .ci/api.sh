#!/usr/bin/env bash
# "check" compares the public packages with those of the last release, and
# "renew" records the present ones. The record is apidiff's export data, one
# file a package in .ci/api, so that checking needs no git history.
set -euo pipefail
cd "$(dirname "$0")/.."

export CGO_ENABLED=0
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
GOBIN=$scratch go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

check() {
    local record package changes status=0
    for record in .ci/api/*.gz; do
        package=gostack/$(basename "$record" .gz | tr . /)
        gzip -dc "$record" >"$scratch/old"
        # apidiff exits with 0 whatever it finds.
        changes=$("$scratch/apidiff" -incompatible "$scratch/old" "$package")
        if [[ -n $changes ]]; then
            printf '%s breaks programs that use the last release:\n%s\n' "$package" "$changes" >&2
            status=1
        fi
    done
    return $status
}

renew() {
    local package
    for package in $(go list -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... | grep -v /internal/); do
        # Export data holds file names, which must not be those of one machine.
        GOFLAGS=-trimpath "$scratch/apidiff" -w "$scratch/new" "$package"
        gzip -9n <"$scratch/new" >".ci/api/$(tr / . <<<"${package#gostack/}").gz"
    done
}

case ${1-} in
check) check ;;
renew)
    check
    renew
    ;;
*) echo "usage: .ci/api.sh check|renew" >&2; exit 2 ;;
esac
