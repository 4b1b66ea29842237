# control-plane VERSION apply|node CHECKS-TO-IGNORE SECONDS [VARIABLE=VALUE...] is the job that upgrades the static pods.
version=$1 verb=$2 ignored=$3 grace=$4 work=$home/$1
shift 4
for variable; do export "${variable?}"; done
if [ ! -d "$work/manifests" ]; then
  rm -rf "$work/manifests.partial"
  cp -a "$manifests" "$work/manifests.partial"
  mv "$work/manifests.partial" "$work/manifests"
fi

# The kubelet removes the logs of a pod that kubeadm has rolled back, and those say why it failed. The unit's end ends this.
mkdir "$job/pods"
(while sleep 10; do cp -au /var/log/pods/kube-system_etcd-* /var/log/pods/kube-system_kube-[acs]* "$job/pods/" 2>/dev/null || true; done) &

await_new_manifest() {
  before=$(cksum <"$manifests/$1.yaml")
  until [ "$(cksum <"$manifests/$1.yaml")" != "$before" ]; do sleep 0.3; done
}

# Open watches keep an API server from ending, until the kubelet kills it after 30 seconds. The new one starts only then.
(set +e; await_new_manifest kube-apiserver; end_processes "$grace" kube-apiserver) 2>/dev/null &

# Within 15 seconds the kubelet turns to the new etcd, and first deletes the old one's mirror pod. An API server without
# its etcd holds that request for 34 seconds.
free_the_kubelet() {
  await_new_manifest etcd
  sleep 17
  if [ -z "$(processes etcd)" ]; then end_processes "$grace" kube-apiserver; fi
}
if [ -f "$manifests/etcd.yaml" ]; then (set +e; free_the_kubelet) 2>/dev/null & fi

set -- "$verb"
if [ "$verb" = apply ]; then set -- apply "$version" --yes; fi
# kubeadm's first check runs a Job, and allows it 15 seconds. Controllers that have just restarted need longer.
for try in 1 2 3 4 5; do
  # shellcheck disable=SC2046 # The flag may be absent.
  if "$work/kubeadm" upgrade "$@" --skip-phases=addon --ignore-preflight-errors="$ignored" $(patch_flag); then exit; fi
  if [ "$(grep -c 'ERROR CreateJob' "$job/log")" -lt "$try" ]; then break; fi
done
exit 1
