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
    # Imports run one way; docs/architecture.md has the picture.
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
        # A stage imports only the stages that are listed before it.
        stage-status:
          list-mode: lax
          files: ["${base-path}/exporter/internal/status/**", "!$test"]
          deny: &later [{pkg: github.com/violation-exporter/violation-exporter/exporter/internal/, desc: a stage imports only earlier stages}]
        stage-metrics:
          list-mode: lax
          files: ["${base-path}/exporter/internal/metrics/**", "!$test"]
          deny: *later
          allow: [&status github.com/violation-exporter/violation-exporter/exporter/internal/status]
        stage-schedule:
          list-mode: lax
          files: ["${base-path}/exporter/internal/schedule/**", "!$test"]
          deny: *later
          allow: [*status, &metrics github.com/violation-exporter/violation-exporter/exporter/internal/metrics]
        stage-cluster:
          list-mode: lax
          files: ["${base-path}/exporter/internal/cluster/**", "!$test"]
          deny: *later
          allow: [*status, *metrics, &schedule github.com/violation-exporter/violation-exporter/exporter/internal/schedule]
        stage-decode:
          list-mode: lax
          files: ["${base-path}/exporter/internal/decode/**", "!$test"]
          deny: *later
          allow: [*status, *metrics, *schedule, &cluster github.com/violation-exporter/violation-exporter/exporter/internal/cluster]
        stage-attribute:
          list-mode: lax
          files: ["${base-path}/exporter/internal/attribute/**", "!$test"]
          deny: *later
          allow: [*status, *metrics, *schedule, *cluster, &decode github.com/violation-exporter/violation-exporter/exporter/internal/decode]
        stage-track:
          list-mode: lax
          files: ["${base-path}/exporter/internal/track/**", "!$test"]
          deny: *later
          allow: [*status, *metrics, *schedule, *cluster, *decode, &attribute github.com/violation-exporter/violation-exporter/exporter/internal/attribute]
        stage-deliver:
          list-mode: lax
          files: ["${base-path}/exporter/internal/deliver/**", "!$test"]
          deny: *later
          allow: [*status, *metrics, *schedule, *cluster, *decode, *attribute, &track github.com/violation-exporter/violation-exporter/exporter/internal/track]
        stage-state:
          list-mode: lax
          files: ["${base-path}/exporter/internal/state/**", "!$test"]
          deny: *later
          allow: [*status, *metrics, *schedule, *cluster, *decode, *attribute, *track, &deliver github.com/violation-exporter/violation-exporter/exporter/internal/deliver]
        stage-pipeline:
          list-mode: lax
          files: ["${base-path}/exporter/internal/pipeline/**", "!$test"]
          deny: *later
          allow: [*status, *metrics, *schedule, *cluster, *decode, *attribute, *track, *deliver, &state github.com/violation-exporter/violation-exporter/exporter/internal/state]
        stage-watch:
          list-mode: lax
          files: ["${base-path}/exporter/internal/watch/**", "!$test"]
          deny: *later
          allow: [*status, *metrics, *schedule, *cluster, *decode, *attribute, *track, *deliver, *state, &pipeline github.com/violation-exporter/violation-exporter/exporter/internal/pipeline]
        stage-saved:
          list-mode: lax
          files: ["${base-path}/exporter/internal/saved/**", "!$test"]
          deny: *later
          allow: [*status, *metrics, *schedule, *cluster, *decode, *attribute, *track, *deliver, *state, *pipeline, &watch github.com/violation-exporter/violation-exporter/exporter/internal/watch]
        stage-send:
          list-mode: lax
          files: ["${base-path}/exporter/internal/send/**", "!$test"]
          deny: *later
          allow: [*schedule, *deliver, *pipeline]
        stage-rehearse:
          list-mode: lax
          files: ["${base-path}/exporter/internal/rehearse/**", "!$test"]
          deny: *later
          allow: [*status]
        stage-lease:
          list-mode: lax
          files: ["${base-path}/exporter/internal/lease/**", "!$test"]
          deny: *later
          allow: [*status]
        stage-web:
          list-mode: lax
          files: ["${base-path}/exporter/internal/web/**", "!$test"]
          deny: *later
          allow:
            - *status
            - github.com/violation-exporter/violation-exporter/exporter/internal/access
            - github.com/violation-exporter/violation-exporter/exporter/internal/peer
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [unparam]}
      # Names under internal/ are no promise, and a group may share one comment.
      - {path: internal/, linters: [revive], text: "^exported: exported (const|method)"}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
