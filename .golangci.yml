version: "2"
run:
  timeout: 30m
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    misspell:
      ignore-rules: [misspelt, cancelled, labelled]
    depguard:
      rules:
        lab:
          files: ["**/tests/lab/**"]
          deny:
            - pkg: github.com/hop-cluster/hop/provider
              desc: the lab must not share the provider's mistakes
        edge:
          files: ["**/provider/internal/**", "!$test"]
          deny:
            - pkg: github.com/pulumi/pulumi-go-provider
              desc: Pulumi stays at the edge
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/hop-cluster/hop]
