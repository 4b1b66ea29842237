# Says what a Kubernetes hop must know of the host.
[ -n "$(program kubelet)" ] || fail "it has no kubelet"
field kubelet; "$(program kubelet)" --version
field args; kubelet_args
field kubeadm-flags; text /var/lib/kubelet/kubeadm-flags.env
config=$(kubelet_config)
field config-file; echo "$config"
field config; text "$config"
field source; source_of_programs
field cgroup; stat --file-system --format=%T /sys/fs/cgroup
field patches; ls "$patches" 2>/dev/null || true
files "$manifests"/*

authority=$(text "$manifests/kube-apiserver.yaml" | sed -n 's/^ *- --client-ca-file=//p' | tail -n 1)
if [ -n "$authority" ]; then
  for file in "${authority%/*}"/*.crt "${authority%/*}"/etcd/*.crt; do field "certificate $file"; certificate "$file"; done
fi
field "certificate /etc/kubernetes/kubelet.conf"; kubelet_certificate
job_state
