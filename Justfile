# List the tasks.
default:
    @just --list

# Build ./gostack, as one static binary.
build:
    CGO_ENABLED=0 go build -tags urfave_cli_no_docs -o gostack .

# Run the tests. Those that lack a compiler or a peer are skipped by name.
test:
    go test ./...

# Run go vet and golangci-lint.
lint:
    go vet ./...
    golangci-lint run ./...
