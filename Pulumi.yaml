name: cluster-upgrade
description: Upgrades a running Talos cluster, one guarded hop at a time.
runtime: go
main: program
plugins:
  providers:
    # `make build` puts the provider there.
    - name: hop
      path: bin
