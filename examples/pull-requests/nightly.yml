# Copy to .github/workflows/hop-nightly.yml. docs/unattended.md says what the stack needs.
name: hop nightly

on:
  schedule:
    # In UTC, and inside rollout.window in summer and in winter alike. GitHub may start a run late.
    - cron: "15 1 * * *"
  workflow_dispatch:

permissions:
  contents: write

env:
  PULUMI_STACK: prod
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
  PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}

defaults:
  run:
    shell: bash

jobs:
  hop:
    # The runner reaches the cluster, does not run on it, and has hop and jq on its PATH.
    runs-on: self-hosted
    timeout-minutes: 360
    concurrency:
      group: hop-up
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v4
      - uses: pulumi/actions@v6
      - run: hop install
      # An update that has nothing to change passes even while the cluster is away. This does not.
      - name: Reach the cluster
        run: hop status
      - name: Take the newest patches
        run: |
          hop route --json | jq -r '.hops | unique_by(.component)[] | select(.owner == "hop") | "\(.component) \(.to)"' |
            while read -r component to; do
              case $component in
                talos | cilium) key=${component}Version ;;
                kubernetes) key=kubeVersion ;;
                *) continue ;;
              esac
              # Only a person changes the minor in the config.
              now=$(pulumi config get "$key" </dev/null)
              minor=${now%.*}
              if [[ ${to#v} == "${minor#v}".* ]]; then
                pulumi config set "$key" "$to" </dev/null
              fi
            done
          if ! git diff --quiet; then
            git -c user.name=hop -c user.email=hop@users.noreply.github.com commit -am "Take the newest patches"
            git push
          fi
      # A hop that pauses at the window's end fails this step, and goes on the next night.
      - name: Hop
        run: exec pulumi up --yes --skip-preview --diff
