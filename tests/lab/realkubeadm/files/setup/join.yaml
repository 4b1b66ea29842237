apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
caCertPath: {{.Certificates}}/ca.crt
discovery:
  bootstrapToken: {apiServerEndpoint: "{{.Endpoint}}", token: {{.Token}}, unsafeSkipCAVerification: true}
nodeRegistration:
  name: {{.Name}}
{{- if not .HasWorkers}}
  taints: []
{{- end}}
{{- if .ControlPlane}}
controlPlane:
  certificateKey: "{{.CertificateKey}}"
  localAPIEndpoint: {advertiseAddress: {{.Address}}}
{{- if .Kubespray}}
patches: {directory: /etc/kubernetes/patches}
{{- end}}
{{- end}}
