# packages-host LABEL says what a package hop must know of the host, without the network.
field system; sed -n 's/^ID=//p' /etc/os-release | tr -d '"'
field release; sed -n 's/^VERSION_CODENAME=//p' /etc/os-release | tr -d '"'
command -v dpkg >/dev/null || exit 0
field architecture; dpkg --print-architecture
field installed; installed_packages
field held; dpkg --get-selections | sed -n 's/[[:space:]]*hold$//p'
field interrupted; if [ -n "$(ls /var/lib/dpkg/updates)$(dpkg --audit)" ]; then echo yes; fi
field reboot-required; kernel=$(newest_kernel)
if [ -e /run/reboot-required ] || [ "${kernel:-$(uname -r)}" != "$(uname -r)" ]; then echo yes; fi
field unattended; if command -v unattended-upgrade >/dev/null && systemctl is-enabled --quiet apt-daily-upgrade.timer; then
  apt-config dump APT::Periodic::Unattended-Upgrade Unattended-Upgrade::Automatic-Reboot
fi
field pins; text "$packages/$1.pins"
field begun; if [ -e "$packages/$1/began" ]; then echo yes; fi
