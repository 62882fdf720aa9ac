version: "2"

linters:
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - sloglint
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    gocyclo:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        # Imports run one way: cmd, ingest, internal/table, and the packages under it.
        config-is-for-wiring:
          files: [$all, "!$test", "!**/cmd/**", "!${config-path}/ingest/**", "!**/internal/wiring/**"]
          deny:
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/config, desc: take options of your own }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/ingest, desc: only commands start the daemon }
            - { pkg: go.uber.org/fx, desc: constructors are plain functions }
        the-log-knows-only-delta:
          files: ["!$test", "**/txn/**"]
          allow:
            - $gostd
            - github.com/google/uuid
            - github.com/parquet-go/parquet-go
            - github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry
            - github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/qbeast-ingest/qbeast-ingest]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
