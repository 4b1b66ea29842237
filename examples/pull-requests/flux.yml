# Copy to .github/workflows/hop-check.yml in the repository that Flux reads. docs/charts.md says what it needs.
name: hop check

on:
  pull_request:
    paths: ["kubernetes/**"]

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
          # The merge commit, and the base that is its first parent.
          fetch-depth: 2
      - name: Check
        run: |
          # A change to values or to a source counts together with the HelmRelease beside it.
          declare -A folders=()
          while IFS= read -r -d '' file; do
            folder=${file%/*}
            if grep -qsE '^kind: *"?(HelmRelease|OCIRepository)\b' "$folder"/*.y*ml; then
              folders["--file=$folder"]=1
            fi
          done < <(git diff -z --name-only HEAD^ HEAD -- kubernetes)
          if ((${#folders[@]} > 0)); then
            hop check --markdown "${!folders[@]}" > "$RUNNER_TEMP/check.md"
          fi
      - name: Post the result
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          if [ -s "$RUNNER_TEMP/check.md" ]; then
            gh pr comment "$PULL_REQUEST" --edit-last --create-if-none --body-file "$RUNNER_TEMP/check.md"
          fi
