version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
  settings:
    misspell:
      ignore-rules: [rela]
  exclusions:
    presets:
      # Unchecked Close of what was only read, and prints to the terminal.
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [gostack]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
