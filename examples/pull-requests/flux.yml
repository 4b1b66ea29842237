# Copy to .github/workflows/hop-check.yml in the repository that Flux or Argo CD reads. docs/charts.md says what it needs.
name: hop check

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write

defaults:
  run:
    shell: bash

jobs:
  check:
    # A chart can read the cluster's Secrets as it renders, so a fork's pull request is never judged.
    if: github.event.pull_request.head.repo.full_name == github.repository
    # The runner reaches the cluster, has hop on its PATH, and has a talosconfig.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          # hop reads the commit that Argo CD last synced. With Flux alone, 2 is enough.
          fetch-depth: 0
      # HEAD is the merge commit, and its first parent is the base.
      - name: Check
        run: hop check --markdown --changed-since HEAD^ > "$RUNNER_TEMP/check.md"
      - name: Post the result
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          if [ -s "$RUNNER_TEMP/check.md" ]; then
            gh pr comment "$PULL_REQUEST" --edit-last --create-if-none --body-file "$RUNNER_TEMP/check.md"
          fi
