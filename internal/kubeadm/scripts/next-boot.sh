# Says what would keep the next boot from bringing a working node, a line for each.
field problems

# A unit also starts at boot if one that does needs it.
starts() {
  if systemctl is-enabled --quiet "$1" "${1%.service}.socket" 2>/dev/null; then return; fi
  systemctl list-dependencies --all --plain default.target | grep -qw "$1"
}
for unit in kubelet containerd crio cri-docker etcd ssh sshd; do
  # sshd may be another name of ssh.
  if systemctl is-active --quiet "$unit.service" && [ "$(systemctl show "$unit.service" --property=Id --value)" = "$unit.service" ] && ! starts "$unit.service"; then
    echo "$unit runs, and is not enabled"
  fi
done

if command -v sshd >/dev/null && ! sshd -t 2>/dev/null; then echo "sshd's config has an error, which sshd -t shows"; fi
if systemctl is-active --quiet containerd && ! containerd config dump >/dev/null 2>&1; then echo "containerd's config has an error, which containerd config dump shows"; fi

config=$(kubelet_config)
for file in $config /etc/kubernetes/kubelet.conf; do
  if [ ! -s "$file" ]; then echo "the kubelet's $file is missing"; fi
done

if text /etc/fstab | grep -v '^ *#' | grep -v noauto | grep -q '[[:space:]]swap[[:space:]]' && ! text "$config" | grep -q '^failSwapOn: *false' &&
  ! kubelet_args | grep -qx -- --fail-swap-on=false && [ "$(systemctl is-enabled swap.target 2>/dev/null)" != masked ]; then
  echo "/etc/fstab turns swap on, with which the kubelet does not start"
fi
text /etc/fstab | grep -v -e '^ *#' -e nofail -e noauto | while read -r device folder _; do
  case $device in
  UUID=* | LABEL=* | PARTUUID=* | PARTLABEL=*) findfs "$(echo "$device" | tr -d '"')" >/dev/null 2>&1 && continue ;;
  /dev/*) [ -e "$device" ] && continue ;;
  *) continue ;;
  esac
  echo "/etc/fstab needs $device for $folder, and there is no such device"
done

kernel=$(newest_kernel)
if [ -n "$kernel" ] && [ -e "/boot/initrd.img-$(uname -r)" ] && [ ! -s "/boot/initrd.img-$kernel" ]; then echo "the kernel $kernel has no initrd"; fi
if [ -n "$kernel" ] && [ ! -d "/lib/modules/$kernel/kernel" ]; then echo "the kernel $kernel has no modules"; fi
