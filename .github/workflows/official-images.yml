# NOT YET RUN. The lab's real nodes are one build of Talos's source. This runs the tests for one node on the official
# images, and makes the hops that the lab cannot: a Talos minor, and a minor of the real Cilium.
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

  minor:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      FROM_TALOS: v1.12.12
      FROM_CILIUM: 1.18.12
      CILIUM: 1.19.6
      TALOSCONFIG: ${{ github.workspace }}/cluster/talosconfig
      KUBECONFIG: ${{ github.workspace }}/cluster/kubeconfig
    defaults:
      run:
        shell: bash
        working-directory: cluster
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Get the programs
        working-directory: .
        run: |
          mkdir cluster
          make build
          curl --fail --location --output bin/talosctl "https://github.com/siderolabs/talos/releases/download/$TALOS/talosctl-linux-amd64"
          chmod +x bin/talosctl
          echo "$PWD/bin" >>"$GITHUB_PATH"
          sudo apt-get update
          sudo apt-get install --yes qemu-system-x86 ovmf
      - name: Make three control planes and a worker, with Cilium
        run: |
          sudo --preserve-env "$(command -v talosctl)" cluster create qemu --controlplanes 3 --workers 1 \
            --talos-version "$FROM_TALOS" --kubernetes-version 1.34.3 --memory-controlplanes 3GiB \
            --config-patch 'cluster: {network: {cni: {name: none}}}' --talosconfig-destination "$TALOSCONFIG"
          sudo chown --recursive "$USER" .
          talosctl --nodes 10.5.0.2 kubeconfig --force --merge=false "$KUBECONFIG"
          helm install cilium cilium --repo https://helm.cilium.io --version "$FROM_CILIUM" --namespace kube-system --wait --timeout 10m \
            --set ipam.mode=kubernetes,cgroup.autoMount.enabled=false,cgroup.hostRoot=/sys/fs/cgroup \
            --set 'securityContext.capabilities.ciliumAgent={CHOWN,KILL,NET_ADMIN,NET_RAW,IPC_LOCK,SYS_ADMIN,SYS_RESOURCE,DAC_OVERRIDE,FOWNER,SETGID,SETUID}' \
            --set 'securityContext.capabilities.cleanCiliumState={NET_ADMIN,SYS_ADMIN,SYS_RESOURCE}'
          kubectl wait nodes --all --for=condition=Ready --timeout=5m
          kubectl create secret generic kept --from-literal=key=value
      - name: Make the hops
        run: |
          hop init --no-pulumi
          hop route --talos "$TALOS" --kubernetes v1.34.3 --cilium "$CILIUM" --run --yes
      - name: Check the result without hop
        run: |
          test "$(kubectl get nodes --output=wide | grep --count "Talos ($TALOS)")" = 4
          test "$(kubectl get pods --namespace=kube-system --selector=k8s-app=cilium \
            --output=jsonpath='{range .items[*]}{.spec.containers[0].image}{"\n"}{end}' | grep --count ":v$CILIUM")" = 4
          kubectl rollout status daemonset/cilium --namespace=kube-system --timeout=1m
          kubectl get secret kept
          talosctl --nodes 10.5.0.2 health
