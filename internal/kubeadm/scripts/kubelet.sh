# kubelet VERSION is the job that gives a node its new programs, and restarts its kubelet.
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
restart_kubelet
