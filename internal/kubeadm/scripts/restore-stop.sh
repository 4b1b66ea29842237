# restore-stop stacked|external stops the control plane's pods, and leaves all others running. With their manifests
# parked, a reboot does not start them.
systemctl stop kubelet
mkdir -p "$home/parked"
programs='kube-apiserver kube-controller kube-scheduler'
for name in kube-apiserver kube-controller-manager kube-scheduler etcd; do
  if [ -f "$manifests/$name.yaml" ]; then mv "$manifests/$name.yaml" "$home/parked/"; fi
done
if [ "$1" = stacked ]; then programs="$programs etcd"; fi

# shellcheck disable=SC2086 # One word for each program.
for _ in $(seq 60); do
  if [ -z "$(processes $programs)" ]; then exit; fi
  end_processes 0 $programs
  sleep 0.5
done
fail "the control plane's processes do not end"
