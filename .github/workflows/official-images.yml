# NOT YET RUN. The lab's real nodes are built from Talos's source; this runs the same tests on the official images.
# `talosctl cluster create docker` makes one control plane, so the tests that need three, or a disk, are not here.
name: Official Talos images (not yet run)

on:
  workflow_dispatch:

permissions:
  contents: read

env:
  TALOS: v1.13.9

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # Each changes its cluster for good, so each gets its own.
        test: [TestAControlPlaneInAContainer, TestOneControlPlane]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - name: Make a cluster
        run: |
          mkdir "$RUNNER_TEMP/cluster" && cd "$RUNNER_TEMP/cluster"
          curl --fail --location --output talosctl "https://github.com/siderolabs/talos/releases/download/$TALOS/talosctl-linux-amd64"
          chmod +x talosctl
          # Flannel does not start without it.
          sudo modprobe br_netfilter
          ./talosctl cluster create docker --image "ghcr.io/siderolabs/talos:$TALOS" --kubernetes-version 1.33.4 \
            --workers 0 --talosconfig-destination talosconfig
          ./talosctl --talosconfig talosconfig --nodes 10.5.0.2 kubeconfig --merge=false kubeconfig
      - name: Test
        env:
          HOP_REAL: adopted
          HOP_REAL_CLUSTER: ${{ runner.temp }}/cluster
          CGO_ENABLED: "0"
        run: go test -v -timeout 45m -run '^${{ matrix.test }}$' ./tests/contract ./tests/real
