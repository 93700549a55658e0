#!/usr/bin/env bash
# Usage: packaging/dist.sh [ARCH...]
#
# Builds a static binary, a deb and an rpm for each architecture (default: all
# four), and their checksums, in $DIST (default: dist/).
set -euo pipefail
umask 022

# Later versions need a newer Go than ours.
nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

fail() {
    echo "dist.sh: $1" >&2
    exit 1
}

dist=$(realpath -m "${DIST:-$(dirname "$0")/../dist}")
cd "$(dirname "$0")/.."
config=$PWD/packaging/nfpm.yaml

(($#)) || set -- amd64 arm64 386 arm
for arch; do
    [[ $arch =~ ^(amd64|arm64|386|arm)$ ]] || fail "unknown architecture \"$arch\"; want amd64, arm64, 386 or arm"
done

commit=$(git rev-parse --verify --quiet HEAD) || fail "a release names its commit, so it must be built in a git checkout"
[[ -z $(git status --porcelain --untracked-files=no) ]] || commit+=-dirty
# With this, one commit always gives the same bytes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

# v1.2.0-rc1-3-gabc becomes 1.2.0~rc1+3.gabc, which both dpkg and rpm sort rightly.
if described=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
    version=$(sed -E 's/^v//; s/-([0-9]+)-(g[0-9a-f]+)$/+\1.\2/; s/-/~/g' <<<"$described")
else
    version=0.0.0+$(git rev-list --count HEAD).g${commit:0:7}
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
export CGO_ENABLED=0 GOOS=linux GOAMD64=v1 GOARM64=v8.0 GO386=sse2 GOARM=7
host=$(go env GOHOSTARCH)

build() {
    GOARCH=$1 go build -trimpath -buildvcs=false -tags urfave_cli_no_docs -o "$2" \
        -ldflags "-s -w -E gostack/internal/supervise.entry -X gostack/internal/cli.release=$version -X gostack/internal/cli.commit=$commit" .
}

# With gostack's own flags, nfpm shares the compiled standard library with it.
GOARCH=$host GOBIN=$stage go install -trimpath -ldflags '-s -w' "$nfpm"
build "$host" "$stage/native"
"$stage/native" --generate man | gzip -9n >"$stage/gostack.1.gz"
for shell in bash zsh fish; do
    "$stage/native" --generate $shell >"$stage/gostack.$shell"
done
mkdir "$stage/manual" "$stage/out"
git ls-files -z -- README.md docs | xargs -0 cp --parents -t "$stage/manual"
cp LICENSE "$stage"
# nfpm keeps the times of the files in a tree.
find "$stage/manual" -exec touch --date "@$SOURCE_DATE_EPOCH" {} +

for arch; do
    if [[ $arch == "$host" ]]; then
        cp "$stage/native" "$stage/gostack"
    else
        build "$arch" "$stage/gostack"
    fi
    for packager in deb rpm; do
        # nfpm calls 32-bit ARM by its version.
        (cd "$stage" && PACKAGE_ARCH=${arch/%arm/arm7} PACKAGE_VERSION=$version \
            ./nfpm package --config "$config" --packager $packager --target out >/dev/null)
    done
    mv "$stage/gostack" "$stage/out/gostack-linux-$arch"
done

(cd "$stage/out" && sha256sum -- gostack* >SHA256SUMS)
mkdir -p "$dist"
rm -f "$dist"/gostack-linux-* "$dist"/gostack_*.deb "$dist"/gostack-*.rpm
mv "$stage"/out/* "$dist"
echo "gostack $version is in $dist:"
cut -c67- "$dist/SHA256SUMS"
