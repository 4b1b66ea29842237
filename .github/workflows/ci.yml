name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # The tests build earlier releases.
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/hop/tools
          key: tools-${{ runner.os }}-${{ hashFiles('tests/tools/**') }}
      # Real nodes need root. The cache is saved by the runner's own user.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
      - run: sudo chown --recursive "$USER" ~/.cache/hop
