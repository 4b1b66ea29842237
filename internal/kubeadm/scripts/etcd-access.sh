# Says how this host's API server reaches etcd. A stopped restore may have parked the manifests.
[ -f "$manifests/kube-apiserver.yaml" ] || manifests=$home/parked
flag() { text "$manifests/kube-apiserver.yaml" | sed -n "s/^ *- [\"']\{0,1\}--etcd-$1=\([^\"']*\).*/\1/p" | tail -n 1; }
field servers; flag servers
for name in cafile certfile keyfile; do field "$name"; text "$(flag "$name")"; done
field stacked; if [ -f "$manifests/etcd.yaml" ]; then echo yes; fi
