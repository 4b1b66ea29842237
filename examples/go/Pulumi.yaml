name: hop-go
description: Talos and Kubernetes hops from a Go program. It needs the plugin installed (`make install`).
runtime: go
