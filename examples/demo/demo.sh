#!/usr/bin/env bash
# What `make demo` types, inside a lab.
set -euo pipefail

title() { printf '\n\033[1m== %s\033[0m\n' "$*"; }
run() {
  printf '\n$ %s\n' "$*"
  "$@"
}
hop_to() {
  run pulumi config set "$1" "$2"
  run pulumi preview --diff
  run pulumi up --yes --skip-preview --diff
}

title "Adopt the running cluster. This changes nothing."
run pulumi up --yes --skip-preview --diff

title "An edit that would wipe the disks is refused."
run pulumi config set talosInstallVersion v1.13.14
if run pulumi preview --diff; then
  echo "The preview should have failed." >&2
  exit 1
fi
run pulumi config set talosInstallVersion v1.13.5

title "A Talos hop"
hop_to talosVersion v1.13.14

title "A Cilium hop"
hop_to ciliumVersion 1.20.6

title "A Kubernetes hop"
hop_to kubeVersion v1.36.8

title "Nothing is left to do."
run pulumi preview --expect-no-changes
