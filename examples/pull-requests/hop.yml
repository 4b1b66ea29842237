# Copy to .github/workflows/hop.yml in your project. docs/unattended.md says what it needs.
name: hop

on:
  pull_request:
    paths: [Pulumi.prod.yaml, catalog.yaml, "cluster/**"]
  push:
    branches: [main]
    paths: [Pulumi.prod.yaml, catalog.yaml, "cluster/**"]

permissions:
  contents: read

env:
  PULUMI_STACK: prod
  PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
  PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}

# With bash named, a pipeline fails when any command in it does.
defaults:
  run:
    shell: bash

jobs:
  review:
    # A preview holds the cluster's credentials, so it never runs a fork's code.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: pulumi/actions@v6
      - run: hop install
      - name: Preview
        run: pulumi preview --json --stack "$PULUMI_STACK" | hop review > "$RUNNER_TEMP/review.md"
      - name: Post the review
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          if [ -s "$RUNNER_TEMP/review.md" ]; then
            gh pr comment "$PULL_REQUEST" --edit-last --create-if-none --body-file "$RUNNER_TEMP/review.md"
          fi

  up:
    if: github.event_name == 'push'
    runs-on: self-hosted
    timeout-minutes: 360
    concurrency:
      group: hop-up
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v4
      - uses: pulumi/actions@v6
      - run: hop install
      - name: Require encrypted backups
        run: pulumi config get --path 'hop:backupRecipients[0]' --stack "$PULUMI_STACK" | grep '^age1'
      # A cancel signals only the step's shell, which exec makes Pulumi itself.
      - name: Hop
        run: exec pulumi up --yes --diff --stack "$PULUMI_STACK"
      - name: Keep the backups
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: hop-backups-${{ github.run_attempt }}
          # Only what is sealed or holds no secret: a run that was killed may have left a file in clear.
          path: |
            .hop/backups/**/*.age
            .hop/backups/*/*.md
            .hop/backups/*/manifest.json
          include-hidden-files: true
          if-no-files-found: ignore
          retention-days: 90
