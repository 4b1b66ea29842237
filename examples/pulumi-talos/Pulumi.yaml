name: hop-pulumi-talos
description: hop in a stack that pulumi-talos built. See docs/existing-stack.md.
runtime: nodejs
