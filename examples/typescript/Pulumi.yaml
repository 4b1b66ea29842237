name: hop-typescript
description: Talos, Cilium and Kubernetes hops from a TypeScript program. Run `make install`, then `pulumi package add hop` here.
runtime: nodejs
