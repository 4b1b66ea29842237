# render VERSION POD-CONFIG KUBELET-CONFIG [VARIABLE=VALUE...] says what kubeadm would write. Either config may be empty.
kubeadm=$(kubeadm_for "$1")
scratch=$(mktemp -d /run/hop-render.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
printf '%s' "$2" >"$scratch/pods"
printf '%s' "$3" >"$scratch/kubelet"
shift 3
for name in $(env | sed -n 's/^\([A-Za-z_]*_[Pp][Rr][Oo][Xx][Yy]\)=.*/\1/p'); do unset "$name"; done
for variable; do export "${variable?}"; done
mkdir "$scratch/out"

phase() {
  config=$1
  shift
  KUBEADM_INIT_DRYRUN_DIR=$scratch/out "$kubeadm" init phase "$@" --dry-run --config "$scratch/$config" >"$scratch/log" 2>&1 ||
    fail "$(grep -v 'stack trace of this error' "$scratch/log" | tail -n 1)"
}
if [ -s "$scratch/pods" ]; then
  phase pods control-plane all
  if grep -q '^ *local:' "$scratch/pods"; then phase pods etcd local; fi
fi
if [ -s "$scratch/kubelet" ]; then phase kubelet kubelet-start; fi

field kubeadm; "$kubeadm" version --output=short
cd "$scratch/out"
files ./*.yaml
