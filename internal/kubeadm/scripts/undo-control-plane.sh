# undo-control-plane VERSION puts back the manifests from before the hop to that version. etcd stays as it is.
for name in kube-scheduler kube-controller-manager kube-apiserver; do
  if ! cmp -s "$home/$1/manifests/$name.yaml" "$manifests/$name.yaml"; then
    # The kubelet skips a file whose name begins with a dot.
    cp -a "$home/$1/manifests/$name.yaml" "$manifests/.hop"
    mv "$manifests/.hop" "$manifests/$name.yaml"
  fi
done
rm -r "$home/$1/manifests"
