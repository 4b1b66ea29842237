# What is too slow for each change, or needs Cilium's published charts.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  nightly:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      CI: "true"
    steps:
      - uses: actions/checkout@v4
        with:
          # The tests build earlier releases.
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - name: Get the published charts
        run: |
          git clone --depth 1 https://github.com/cilium/charts "$RUNNER_TEMP/charts"
          echo "CILIUM_CHART_DIR=$RUNNER_TEMP/charts" >> "$GITHUB_ENV"
      - run: make test stories
