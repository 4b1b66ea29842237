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

# end_api_server_after MANIFEST SECONDS ends the API server that runs when kubeadm replaces a manifest.
# shellcheck disable=SC2086 # One word for each process.
end_api_server_after() {
  before=$(cksum <"$1")
  until [ "$(cksum <"$1")" != "$before" ] && [ -s "$1" ]; do sleep 0.3; done
  old=$(processes kube-apiserver)
  kill -TERM $old
  sleep "$2"
  kill -KILL $old
} 2>/dev/null
# Without its etcd, the API server would hold every request until that times out. The kubelet waits on some before it starts etcd.
if [ -f "$manifests/etcd.yaml" ]; then (set +e; end_api_server_after "$manifests/etcd.yaml" 1) & fi
# Open watches keep an API server from ending, until the kubelet kills it after 30 seconds. The new one starts only then.
(set +e; end_api_server_after "$manifests/kube-apiserver.yaml" "$grace") &

set -- "$verb"
if [ "$verb" = apply ]; then set -- apply "$version" --yes; fi
# kubeadm's first check runs a Job, and allows it 15 seconds. Controllers that have just restarted need longer.
for try in 1 2 3 4 5; do
  # shellcheck disable=SC2046 # The flag may be absent.
  if "$work/kubeadm" upgrade "$@" --skip-phases=addon --ignore-preflight-errors="$ignored" $(patch_flag); then exit; fi
  if [ "$(grep -c 'ERROR CreateJob' "$job/log")" -lt "$try" ]; then break; fi
done
exit 1
