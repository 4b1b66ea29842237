# Says how the host stands, and whose it is.
field boot; cat /proc/sys/kernel/random/boot_id
field booted; sed -n 's/^btime //p' /proc/stat
field disk; stat --file-system --format='%b %a %S' /var/lib
field system; systemctl is-system-running || true
field kubelet; systemctl is-active kubelet || true
field identity; kubelet_certificate
field role; if [ -f "$manifests/kube-apiserver.yaml" ] || [ -f "$home/parked/kube-apiserver.yaml" ]; then echo control-plane; fi
field labels; text "$home/labels"
