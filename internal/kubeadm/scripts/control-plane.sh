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

# Open watches keep an API server from ending, until the kubelet kills it after 30 seconds. The new one starts only then.
end_old_api_server() {
  before=$(cksum <"$manifests/kube-apiserver.yaml")
  until [ "$(cksum <"$manifests/kube-apiserver.yaml")" != "$before" ]; do sleep 0.3; done
  end_processes "$grace" kube-apiserver
}
(set +e; end_old_api_server) 2>/dev/null &

set -- "$verb"
if [ "$verb" = apply ]; then set -- apply "$version" --yes; fi
# kubeadm's first check runs a Job, and allows it 15 seconds. Controllers that have just restarted need longer.
for try in 1 2 3 4 5; do
  # shellcheck disable=SC2046 # The flag may be absent.
  if "$work/kubeadm" upgrade "$@" --skip-phases=addon --ignore-preflight-errors="$ignored" $(patch_flag); then exit; fi
  if [ "$(grep -c 'ERROR CreateJob' "$job/log")" -lt "$try" ]; then break; fi
done
exit 1
