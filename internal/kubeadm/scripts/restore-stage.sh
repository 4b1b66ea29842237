# restore-stage DATA-FOLDER IMAGE FLAG... builds a member's data from the snapshot on standard input, beside the data
# that is in use. Without an image, it takes the host's own etcdutl.
data=$1 image=$2
shift 2
umask 077
mkdir -p "$data" "$home"
rm -rf "$data/hop-restored"
unpacked=$home/etcd-image
clean_up() {
  rm -f "$data/hop-snapshot"
  if [ -n "$image" ]; then ctr --namespace k8s.io images unmount --rm "$unpacked" >/dev/null 2>&1 || true; fi
}
clean_up
trap clean_up EXIT
cat >"$data/hop-snapshot"

if [ -n "$image" ] && command -v ctr >/dev/null; then
  if ! ctr --namespace k8s.io images list --quiet | grep -qxF "$image"; then
    ctr --namespace k8s.io images pull --hosts-dir /etc/containerd/certs.d "$image" >/dev/null
  fi
  mkdir -p "$unpacked"
  ctr --namespace k8s.io images mount "$image" "$unpacked" >/dev/null
  PATH=$unpacked/usr/local/bin:$PATH
fi
command -v etcdutl >/dev/null || fail "it has no etcdutl, and no containerd with an image of etcd that has one"
etcdutl snapshot restore "$data/hop-snapshot" --data-dir "$data/hop-restored" "$@" >"$home/restore.log" 2>&1 || fail "$(tail -n 1 "$home/restore.log")"
user=$(systemctl show etcd --property=User --value)
if [ -n "$user" ]; then chown -R "$user:" "$data"; else chown -R --reference="$data" "$data/hop-restored"; fi
sync --file-system "$data"
