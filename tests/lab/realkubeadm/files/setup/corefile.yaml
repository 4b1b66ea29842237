# The lab's CoreDNS is older than its tag, and does not know all of kubeadm's default Corefile. kubeadm keeps a
# Corefile that differs from every default.
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
        errors
        health
        ready
        kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure
        }
        prometheus :9153
        cache 5
        reload
    }
