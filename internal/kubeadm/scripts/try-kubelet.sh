# try-kubelet VERSION FLAG... has the new kubelet validate its flags and its config. It then takes its lock file, before
# it acts, and this one cannot be had.
kubelet=$home/$1/kubelet
shift
scratch=$(mktemp -d /run/hop-kubelet.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
validates() {
  timeout 20 "$@" --cert-dir="$scratch" --lock-file=/nonexistent/lock >"$scratch/log" 2>&1 || true
  grep -q 'unable to acquire file lock' "$scratch/log"
}
if validates "$kubelet" "$@"; then exit; fi
said=$(grep -e '^[EF][0-9]\{4\} ' -e '^[Ee]rror' "$scratch/log" | tail -n 1)
# Where the kubelet that runs fails this too, the failure says nothing of the new one.
if validates "$(program kubelet)" "$@" || ! "$kubelet" "$@" --version >/dev/null 2>&1; then fail "$said"; fi
