# logs LINES
field kubelet.log; journalctl --unit=kubelet --lines="$1" --no-pager --quiet || true
field hop-job.log; text "$job/log" | tail -n "$1"
# A pod that kubeadm has rolled back takes its logs along, so the job has kept them.
for file in /var/log/pods/kube-system_etcd-*/*/*.log /var/log/pods/kube-system_kube-[acs]*/*/*.log "$job"/pods/*/*/*.log; do
  if [ -f "$file" ]; then
    pod=${file%/*/*}
    field "${pod##*/}_${file##*/}"; tail -n "$1" "$file" | tr -d '\0'
  fi
done
