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
    - forbidigo
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    forbidigo:
      forbid:
        - pattern: '(^|\.)Talos|^cluster\.(Kubernetes|Cilium|MachineConfig)$'
          msg: the engine names no distribution and no kind of hop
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
            - {pkg: github.com/hop-cluster/hop/provider, desc: &apart "the lab must not share hop's mistakes"}
            - {pkg: github.com/hop-cluster/hop/internal, desc: *apart}
        pulumi:
          files: ["**/internal/**", "!**/internal/spec/**", "!**/internal/cli/**", "!**/schema/**", "!$test"]
          deny:
            - {pkg: github.com/pulumi, desc: only the front ends know Pulumi}
        talos:
          files: ["**/internal/**", "!**/internal/talos/**", "!$test"]
          deny:
            - {pkg: github.com/siderolabs, desc: &talos "only internal/talos speaks to Talos"}
            - {pkg: github.com/cosi-project, desc: *talos}
        base:
          files: ["**/internal/base/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/internal, desc: &down "imports point down the layers of docs/architecture.md"}
          allow:
            - github.com/hop-cluster/hop/internal/base
        model:
          files: ["**/internal/model/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/internal/base
            - github.com/hop-cluster/hop/internal/model
        rules:
          files: ["**/internal/rules/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/internal, desc: *down}
            - {pkg: net/http, desc: a rule makes no call}
            - {pkg: k8s.io/client-go, desc: a rule makes no call}
            - {pkg: google.golang.org/grpc, desc: a rule makes no call}
          allow:
            - github.com/hop-cluster/hop/internal/base
            - github.com/hop-cluster/hop/internal/model
            - github.com/hop-cluster/hop/internal/rules
        client:
          files: ["**/internal/client/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/internal/base
            - github.com/hop-cluster/hop/internal/model
            - github.com/hop-cluster/hop/internal/rules
            - github.com/hop-cluster/hop/internal/client
        engine:
          files: ["**/internal/engine/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/internal/base
            - github.com/hop-cluster/hop/internal/model
            - github.com/hop-cluster/hop/internal/rules
            - github.com/hop-cluster/hop/internal/client
            - github.com/hop-cluster/hop/internal/engine
        hops:
          files: ["**/internal/hops/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/internal/base
            - github.com/hop-cluster/hop/internal/model
            - github.com/hop-cluster/hop/internal/rules
            - github.com/hop-cluster/hop/internal/client
            - github.com/hop-cluster/hop/internal/engine/driver
            - github.com/hop-cluster/hop/internal/engine/hook
            - github.com/hop-cluster/hop/internal/engine/plan
            - github.com/hop-cluster/hop/internal/engine/session
            - github.com/hop-cluster/hop/internal/hops
        distribution:
          files: ["**/internal/talos/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/internal, desc: *down}
            - {pkg: github.com/hop-cluster/hop/internal/engine/runner, desc: a hop gives its plan to the runner and never calls it}
          allow:
            - github.com/hop-cluster/hop/internal/base
            - github.com/hop-cluster/hop/internal/model
            - github.com/hop-cluster/hop/internal/rules
            - github.com/hop-cluster/hop/internal/client
            - github.com/hop-cluster/hop/internal/engine
            - github.com/hop-cluster/hop/internal/hops
            - github.com/hop-cluster/hop/internal/talos
        kubeadm:
          files: ["**/internal/kubeadm/**", "**/internal/kubeonly/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/internal, desc: *down}
            - {pkg: github.com/hop-cluster/hop/internal/engine/runner, desc: a hop gives its plan to the runner and never calls it}
          allow:
            - github.com/hop-cluster/hop/internal/base
            - github.com/hop-cluster/hop/internal/model
            - github.com/hop-cluster/hop/internal/rules
            - github.com/hop-cluster/hop/internal/client
            - github.com/hop-cluster/hop/internal/engine
            - github.com/hop-cluster/hop/internal/hops
            - github.com/hop-cluster/hop/internal/kubeadm
        wiring:
          files: ["**/internal/spec/wiring/**", "**/internal/spec/stackconfig/**", "**/internal/spec/shape/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/hop-cluster/hop/internal, desc: *down}
          allow:
            - github.com/hop-cluster/hop/internal/base
            - github.com/hop-cluster/hop/internal/model/version
            - github.com/hop-cluster/hop/internal/spec/stackconfig
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: ^internal/engine/}
      - {linters: [forbidigo], path: _test\.go$}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/hop-cluster/hop]
