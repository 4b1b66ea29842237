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
    # The runner reaches the cluster, does not run on it, and has hop on its PATH.
    runs-on: self-hosted
    timeout-minutes: 360
    concurrency:
      group: hop-up
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v4
      - uses: pulumi/actions@v6
      - run: hop install
      # The next checkout empties the working folder, so backups go to the runner's home unless they have a place.
      - name: Keep the backups
        run: pulumi config get hop:backupDir >/dev/null 2>&1 || pulumi config set hop:backupDir '~/hop-backups'
      # Exit code 3 means that a hop waits for its window, or is paused. The next night goes on with it.
      # GitHub cancels a step by signalling its shell alone.
      - name: Hop
        run: |
          hop up --take patches --yes &
          trap 'kill -TERM $! && wait $!' INT TERM
          wait $! || test $? = 3
      # The catalog holds the day on which each patch was first seen, so it must be kept also after a failure.
      - name: Commit
        if: always()
        run: |
          git add -- 'Pulumi.*.yaml' catalog.yaml
          if ! git diff --cached --quiet; then
            git -c user.name=hop -c user.email=hop@users.noreply.github.com commit -m "Take the newest patches"
            git push
          fi
