# etcd-image VERSION REPOSITORY
field image; "$home/$1/kubeadm" config images list --kubernetes-version="$1" --image-repository="${2:-registry.k8s.io}" | grep /etcd:
