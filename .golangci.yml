version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, misspell, nilerr, revive, rowserrcheck, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [cancelled]
    # A stage must give the same answers whenever and wherever it is run again.
    depguard:
      rules:
        stages:
          files: ["**/internal/visitor/*.go", "**/internal/ledger/*.go", "**/internal/state/*.go", "**/internal/person/*.go", "!$test"]
          deny:
            - {pkg: time, desc: "a stage reads no clock: use the time stamped on the record"}
            - {pkg: math/rand, desc: "a stage is deterministic"}
            - {pkg: crypto/rand, desc: "a stage is deterministic"}
            - {pkg: maps, desc: "a stage must not depend on the order of a map"}
            - {pkg: os, desc: "a stage does no I/O: use its state.Store"}
            - {pkg: net, desc: "a stage does no I/O"}
            - {pkg: github.com/cockroachdb/pebble, desc: "a stage knows only state.Store"}
    forbidigo:
      forbid:
        - {pattern: '^time\.Sleep$', msg: "tests are handed the time, and never wait for it"}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path-except: '_test\.go$', linters: [forbidigo]}
formatters:
  enable: [goimports]
  settings:
    goimports:
      local-prefixes: [github.com/permille]
