{{define "small-disk" -}}
evictionHard: {nodefs.available: 1%, imagefs.available: 1%}
imageGCHighThresholdPercent: 100
{{- end -}}

apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: {{.Token}}}]
certificateKey: "{{.CertificateKey}}"
localAPIEndpoint: {advertiseAddress: {{.Address}}}
nodeRegistration:
  name: {{.Name}}
{{- if not .HasWorkers}}
  taints: []
{{- end}}
{{- if .Kubespray}}
patches: {directory: /etc/kubernetes/patches}
skipPhases: [addon/coredns]
{{- end}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: {{.Kubernetes}}
certificatesDir: {{.Certificates}}
{{- if gt (len .ControlPlanes) 1}}
controlPlaneEndpoint: {{.Endpoint}}
{{- end}}
networking: {podSubnet: {{.PodCIDR}}, serviceSubnet: {{.ServiceCIDR}}}
{{- if .Kubespray}}
clusterName: cluster.local
dns: {disabled: true}
etcd:
  external:
    endpoints:
{{- range .ControlPlanes}}
      - https://{{.Address}}:2379
{{- end}}
    caFile: /etc/ssl/etcd/ssl/ca.pem
    certFile: /etc/ssl/etcd/ssl/node-cp-1.pem
    keyFile: /etc/ssl/etcd/ssl/node-cp-1-key.pem
apiServer:
  extraArgs:
    - {name: apiserver-count, value: "{{len .ControlPlanes}}"}
    - {name: profiling, value: "False"}
{{- end}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDNS: [{{.DNS}}]
{{template "small-disk"}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
# These settings are the host's, and zero leaves them alone.
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
