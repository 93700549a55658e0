# List the tasks.
default:
    @just --list

# Build ./gostack, as one static binary.
build:
    CGO_ENABLED=0 go build -tags urfave_cli_no_docs -ldflags=-E=gostack/internal/supervise.entry -o gostack .

# Run the tests. Those that lack a compiler or a peer are skipped by name.
test:
    go test ./...

# Run the unit tests with the race detector, which needs gcc. The fuzzers' seeds and a few long tests are left to "just test".
test-race:
    CGO_ENABLED=1 go test -race -short -skip '^Fuzz' $(go list ./... | grep -v -e /integration_test -e /bench)

# Run the ARM tests, under a real arm64 kernel in qemu.
test-arm:
    CGO_ENABLED=0 GOSTACK_NO_SKIP=1 go test -tags armguest -count=1 -timeout 25m -v -run '^TestOnARM$' ./integration_test/arm

# Run go vet and golangci-lint, on the tests too, and ESLint on the page's JavaScript.
lint:
    go vet -tags armguest ./...
    golangci-lint run --build-tags armguest ./...
    npm ci --prefix .ci/eslint --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel error
    .ci/eslint/node_modules/.bin/eslint --config .ci/eslint/eslint.config.mjs --max-warnings 0 output/page

# Check that the public packages keep everything that the last release exported.
api:
    bash .ci/api.sh check

# At a release, record its public packages for "just api", and commit .ci/api. It refuses to record a break.
api-renew:
    bash .ci/api.sh renew

# Fuzz each parser for some time.
fuzz time="30s":
    grep -r --include='*_test.go' -o '^func Fuzz\w*' . | sed 's|/[^/]*:func| |' | while read -r dir name; do go test -run '^$' -fuzz "^$name\$" -fuzztime {{time}} -fuzzminimizetime 5x "$dir" || exit; done

# Run the benchmarks that match a pattern, each beside its peer.
bench pattern=".":
    go test -run '^$' -bench '{{pattern}}' -benchtime 1x -timeout 2h ./bench

# Build binaries and packages for all architectures in dist/.
dist:
    bash packaging/dist.sh

# Run the tests of Python on every version, which it installs from conda-forge.
test-python versions="3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15":
    bash .ci/pythons.sh 3.8 3.13 3.15 {{versions}}
    GOSTACK_NO_SKIP=1 GOSTACK_PYTHONS='system {{versions}}' go test -count=1 ./integration_test/python

# Run the tests of JavaScript on every version of node, which it installs from conda-forge.
test-node versions="20 22 24 26":
    bash .ci/nodes.sh 20 26 {{versions}}
    GOSTACK_NO_SKIP=1 GOSTACK_NODES='{{versions}}' go test -count=1 ./integration_test/node
    GOSTACK_NO_SKIP=1 GOSTACK_NODES='{{versions}}' go test -count=1 -run Node ./integration_test/hangs

# Run the tests of Java on every version. It installs all but Debian's 17 from conda-forge.
test-java versions="8 11 21 25":
    bash .ci/jdks.sh 8 25 {{versions}}
    GOSTACK_NO_SKIP=1 GOSTACK_JDKS='17 {{versions}}' go test -count=1 ./integration_test/java

# Generate the layouts of CPython from each version's headers. It needs the compilers of .ci/run.
python-layouts:
    go run ./internal/runtimes/cpython/generate "$(bash .ci/pythons.sh 3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.15)" internal/runtimes/cpython/layout_tables.go
