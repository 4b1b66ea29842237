systemctl is-system-running --wait >/dev/null || { systemctl --failed; exit 1; }
useradd --create-home --shell /bin/bash {{.User}}
{{- if .Kubespray}}
mkdir -p /etc/kubernetes/manifests {{.Certificates}}
ln -s {{.Certificates}} /etc/kubernetes/pki
{{- if .ControlPlane}}
systemctl enable --now etcd
{{- end}}
{{- else}}
apt-get -qq update --error-on=any
DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get -qq install kubeadm kubelet kubectl
apt-mark hold kubeadm kubelet kubectl
{{- end}}
systemctl enable kubelet
