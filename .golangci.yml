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
        base:
          files: ["**/provider/internal/base/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: &down "imports point down the layers of docs/architecture.md"}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
        model:
          files: ["**/provider/internal/model/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
            - github.com/hop-cluster/hop/provider/internal/model
        rules:
          files: ["**/provider/internal/rules/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: *down}
            - {pkg: net/http, desc: a rule makes no call}
            - {pkg: k8s.io/client-go, desc: a rule makes no call}
            - {pkg: google.golang.org/grpc, desc: a rule makes no call}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
            - github.com/hop-cluster/hop/provider/internal/model
            - github.com/hop-cluster/hop/provider/internal/rules
        client:
          files: ["**/provider/internal/client/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
            - github.com/hop-cluster/hop/provider/internal/model
            - github.com/hop-cluster/hop/provider/internal/rules
            - github.com/hop-cluster/hop/provider/internal/client
        service:
          files: ["**/provider/internal/service/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
            - github.com/hop-cluster/hop/provider/internal/model
            - github.com/hop-cluster/hop/provider/internal/rules
            - github.com/hop-cluster/hop/provider/internal/client
            - github.com/hop-cluster/hop/provider/internal/service
        session:
          files: ["**/provider/internal/session/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
            - github.com/hop-cluster/hop/provider/internal/model
            - github.com/hop-cluster/hop/provider/internal/rules
            - github.com/hop-cluster/hop/provider/internal/client
            - github.com/hop-cluster/hop/provider/internal/service
            - github.com/hop-cluster/hop/provider/internal/session
        plan:
          files: ["**/provider/internal/plan/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
            - github.com/hop-cluster/hop/provider/internal/model
            - github.com/hop-cluster/hop/provider/internal/rules
            - github.com/hop-cluster/hop/provider/internal/client
            - github.com/hop-cluster/hop/provider/internal/service
            - github.com/hop-cluster/hop/provider/internal/session
            - github.com/hop-cluster/hop/provider/internal/plan
        runner:
          files: ["**/provider/internal/runner/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
            - github.com/hop-cluster/hop/provider/internal/model
            - github.com/hop-cluster/hop/provider/internal/rules
            - github.com/hop-cluster/hop/provider/internal/client
            - github.com/hop-cluster/hop/provider/internal/service
            - github.com/hop-cluster/hop/provider/internal/session
            - github.com/hop-cluster/hop/provider/internal/plan
            - github.com/hop-cluster/hop/provider/internal/runner
        hops:
          files: ["**/provider/internal/hops/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
            - github.com/hop-cluster/hop/provider/internal/model
            - github.com/hop-cluster/hop/provider/internal/rules
            - github.com/hop-cluster/hop/provider/internal/client
            - github.com/hop-cluster/hop/provider/internal/service/manifests
            - github.com/hop-cluster/hop/provider/internal/session
            - github.com/hop-cluster/hop/provider/internal/plan
            - github.com/hop-cluster/hop/provider/internal/hops
        shape:
          files: ["**/provider/internal/shape/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/provider/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/provider/internal/base
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/hop-cluster/hop]
