# kubelet VERSION [SECONDS] is the job that gives a node its new programs, and restarts its kubelet.
work=$home/$1
if [ ! -d "$work/before" ]; then
  rm -rf "$work/before.partial"
  mkdir "$work/before.partial"
  for file in /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env $(kubernetes_sources); do
    if [ -f "$file" ]; then cp -pL --parents "$file" "$work/before.partial"; fi
  done
  for name in kubeadm kubectl kubelet; do
    if [ ! -f "$work/packages" ] && [ -n "$(program "$name")" ]; then cp -p --parents "$(readlink -f "$(program "$name")")" "$work/before.partial"; fi
  done
  mv "$work/before.partial" "$work/before"
fi
# shellcheck disable=SC2046 # The flag may be absent.
"$work/kubeadm" upgrade node --skip-phases=preflight,control-plane,addon $(patch_flag)
install_programs "$1"
# A kubelet of a new minor starts every static pod anew while the old one still has its port, and then backs off for up
# to a minute. So the old ones end first.
if [ -n "${2:-}" ]; then
  systemctl stop kubelet
  end_processes "$2" kube-apiserver kube-controller kube-scheduler
  if [ -f "$manifests/etcd.yaml" ]; then end_processes 10 etcd; fi
fi
restart_kubelet
