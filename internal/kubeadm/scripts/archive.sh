# Streams the files that make this host a node, as a compressed tar. kubeadm's own copies of etcd's data stay out.
field archive
for path in /etc/kubernetes /var/lib/kubelet/config.yaml /var/lib/kubelet/*.env /var/lib/kubelet/instance-config.yaml /var/lib/kubelet/pki \
  "$(kubelet_config)" /etc/default/kubelet /etc/systemd/system/kubelet.service* /etc/etcd.env /etc/ssl/etcd /etc/systemd/system/etcd.service* \
  $(kubernetes_sources) $(text "$manifests/kube-apiserver.yaml" | sed -n 's/^ *- --[a-z-]*\(file\|config\|keyfile\)=\(\/.*\)/\2/p'); do
  if [ -e "$path" ]; then echo "${path#/}"; fi
done | sort -u | awk 'index($0, last "/") != 1 { print; last = $0 }' |
  { tar --create --gzip --file=- --exclude=etc/kubernetes/tmp --exclude='*.log' --files-from=- || [ $? = 1 ]; }
