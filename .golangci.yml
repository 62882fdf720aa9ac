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
        # Imports run one way, in the order of the table in docs/architecture.md.
        config-is-for-wiring:
          files: [$all, "!$test", "!**/cmd/**", "!${config-path}/ingest/**", "!**/internal/wiring/**"]
          deny:
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/config, desc: take options of your own }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/ingest, desc: only commands start the daemon }
            - { pkg: go.uber.org/fx, desc: constructors are plain functions }
        fault:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/chance/**", "${config-path}/internal/fault/**"]
          deny: &ours [{ pkg: github.com/qbeast-ingest/qbeast-ingest, desc: "imports run one way; see docs/architecture.md" }]
          allow:
            - github.com/qbeast-ingest/qbeast-ingest/internal/chance
            - github.com/qbeast-ingest/qbeast-ingest/internal/fault
        rows:
          list-mode: lax
          files: ["!$test", "!**/rowtest/**", "!**/sortkey/**", "${config-path}/internal/rows/**"]
          deny: *ours
          allow:
            - github.com/qbeast-ingest/qbeast-ingest/internal/fault
            - github.com/qbeast-ingest/qbeast-ingest/internal/rows
        index:
          list-mode: lax
          files: ["!$test", "${config-path}/transform/**", "${config-path}/indexer/**", "${config-path}/staging/**"]
          deny: *ours
          allow:
            - github.com/qbeast-ingest/qbeast-ingest/internal/rows
            - github.com/qbeast-ingest/qbeast-ingest/transform
            - github.com/qbeast-ingest/qbeast-ingest/indexer
        log:
          list-mode: lax
          files: ["!$test", "${config-path}/txn/**", "${config-path}/hooks/**"]
          deny: *ours
          allow:
            - github.com/qbeast-ingest/qbeast-ingest/internal/fault
            - github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema
            - github.com/qbeast-ingest/qbeast-ingest/txn
        store:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/store/**"]
          deny: *ours
          allow:
            - github.com/qbeast-ingest/qbeast-ingest/internal/fault
            - github.com/qbeast-ingest/qbeast-ingest/internal/store
        record:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/record/**"]
          deny: *ours
          allow:
            - github.com/qbeast-ingest/qbeast-ingest/internal/fault
            - github.com/qbeast-ingest/qbeast-ingest/internal/rows
            - github.com/qbeast-ingest/qbeast-ingest/internal/record
        table:
          list-mode: lax
          files: ["!$test", "${config-path}/internal/table/**"]
          deny: *ours
          allow:
            - github.com/qbeast-ingest/qbeast-ingest/internal/chance
            - github.com/qbeast-ingest/qbeast-ingest/internal/fault
            - github.com/qbeast-ingest/qbeast-ingest/internal/rows
            - github.com/qbeast-ingest/qbeast-ingest/internal/store
            - github.com/qbeast-ingest/qbeast-ingest/internal/table
            - github.com/qbeast-ingest/qbeast-ingest/transform
            - github.com/qbeast-ingest/qbeast-ingest/indexer
            - github.com/qbeast-ingest/qbeast-ingest/staging
            - github.com/qbeast-ingest/qbeast-ingest/txn
            - github.com/qbeast-ingest/qbeast-ingest/hooks
        stream:
          files: ["!$test", "${config-path}/internal/stream/**"]
          deny:
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/upkeep, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/job, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/view, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/read, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/wiring, desc: imports run one way }
        upkeep:
          files: ["!$test", "${config-path}/internal/upkeep/**"]
          deny:
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/job, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/view, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/read, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/wiring, desc: imports run one way }
        job:
          files: ["!$test", "${config-path}/internal/job/**"]
          deny:
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/view, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/read, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/wiring, desc: imports run one way }
        view:
          files: ["!$test", "${config-path}/internal/view/**"]
          deny:
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/read, desc: imports run one way }
            - { pkg: github.com/qbeast-ingest/qbeast-ingest/internal/wiring, desc: imports run one way }
        the-contract-knows-no-store:
          files: ["!$test", "${config-path}/internal/store/*.go"]
          allow: [$gostd, github.com/qbeast-ingest/qbeast-ingest/internal/fault]
        the-loop-knows-no-kind:
          files: ["!$test", "${config-path}/internal/table/*.go"]
          deny: [{ pkg: github.com/qbeast-ingest/qbeast-ingest/internal/table/change, desc: a kind of commit brings its own code }]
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
