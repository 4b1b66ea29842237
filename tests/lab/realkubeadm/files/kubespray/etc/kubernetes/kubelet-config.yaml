apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: {{.Address}}
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: {{.Certificates}}/ca.crt}
authorization: {mode: Webhook}
cgroupDriver: systemd
clusterDNS: [{{.DNS}}]
clusterDomain: cluster.local
containerRuntimeEndpoint: unix:///var/run/containerd/containerd.sock
rotateCertificates: true
staticPodPath: /etc/kubernetes/manifests
{{template "small-disk"}}
