version: "2"

run:
  timeout: 20m
  allow-parallel-runners: true

linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - gocritic
    - godox
    - govet
    - ineffassign
    - misspell
    - nolintlint
    - revive
    - staticcheck
    - unconvert
    - unparam
    - unused
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Error texts may begin with a name, such as Slack or Kafka.
      checks: [all, -ST1005, -QF1001, -QF1008]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
    # Imports run one way. test/docs holds the packages under exporter/internal to the order in docs/architecture.md.
    depguard:
      rules:
        vocabulary:
          list-mode: strict
          files: ["${base-path}/exporter/violation/*.go", "!$test"]
          allow: [$gostd]
        product:
          list-mode: lax
          files: ["$all", "!${base-path}/test/**", "!$test"]
          deny:
            - {pkg: github.com/violation-exporter/violation-exporter/test, desc: only tests use the harness}
        routes:
          list-mode: lax
          files: ["${base-path}/routes/*.go", "${base-path}/routes/**/*.go", "!$test"]
          allow:
            - github.com/violation-exporter/violation-exporter/exporter/violation
          deny:
            - {pkg: github.com/violation-exporter/violation-exporter/sinks, desc: imports run one way}
            - {pkg: github.com/violation-exporter/violation-exporter/config, desc: imports run one way}
            - {pkg: github.com/violation-exporter/violation-exporter/exporter, desc: imports run one way}
        sink-contract:
          list-mode: lax
          files: ["${base-path}/sinks/*.go", "!$test"]
          allow:
            - github.com/violation-exporter/violation-exporter/sinks/internal
          deny:
            - {pkg: github.com/violation-exporter/violation-exporter/sinks/, desc: the contract knows no sink}
        sinks:
          list-mode: lax
          files: ["${base-path}/sinks/*.go", "${base-path}/sinks/**/*.go", "!$test"]
          allow:
            - github.com/violation-exporter/violation-exporter/exporter/violation
          deny:
            - {pkg: github.com/violation-exporter/violation-exporter/routes, desc: imports run one way}
            - {pkg: github.com/violation-exporter/violation-exporter/config, desc: imports run one way}
            - {pkg: github.com/violation-exporter/violation-exporter/exporter, desc: imports run one way}
        config:
          list-mode: lax
          files: ["${base-path}/config/*.go", "${base-path}/config/**/*.go", "!$test"]
          allow:
            - github.com/violation-exporter/violation-exporter/exporter/violation
          deny:
            - {pkg: github.com/violation-exporter/violation-exporter/exporter, desc: imports run one way}
        stages:
          list-mode: lax
          files: ["${base-path}/exporter/internal/**", "!$test"]
          deny:
            - {pkg: github.com/violation-exporter/violation-exporter/exporter$, desc: the wiring imports the stages}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [unparam]}
      # These tests play the server. The code under test closes their responses.
      - {path: internal/watch/.*_test\.go, linters: [bodyclose]}
      # Names under internal/ are no promise, and a group may share one comment.
      - {path: internal/, linters: [revive], text: "^exported: exported (const|method)"}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
