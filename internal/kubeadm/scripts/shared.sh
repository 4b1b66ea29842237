# Every script begins with this. It runs as root, in a POSIX shell.
set -eu
export LC_ALL=C DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l
export PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"
umask 022
cd /

# hop keeps the programs of a version in $home/VERSION, until the node runs it.
home=/var/lib/hop
job=$home/job
manifests=/etc/kubernetes/manifests
patches=/etc/kubernetes/patches

fail() { echo "$*" >&2; exit 1; }

# field begins a part of the answer. All output up to the next one is its value.
field() { printf '\0%s\0' "$1"; }

text() { if [ -f "$1" ]; then head -c 4194304 "$1" | tr -d '\0'; fi; }

files() { for file; do if [ -e "$file" ]; then field "$file"; text "$file"; fi; done; }

# certificate leaves out the key that a file may have too.
certificate() { text "$1" | sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p'; }

kubelet_setting() { text /etc/kubernetes/kubelet.conf | sed -n "s/^ *$1: *//p" | tr -d "\"'"; }

kubelet_certificate() {
  kubelet_setting client-certificate-data | base64 -d
  certificate "$(kubelet_setting client-certificate)"
}

kubelet_args() {
  pid=$(systemctl show kubelet --property=MainPID --value)
  if [ "$pid" != 0 ]; then tr '\0' '\n' <"/proc/$pid/cmdline" | sed 1d; fi
}

# kubelet_config is the file that the running kubelet reads, which need not be the one that kubeadm writes.
kubelet_config() { kubelet_args | sed -n -e 's/^--config=//p' -e '/^--config$/{n;p;}' | tail -n 1; }

# program is where the host has kubeadm, kubelet or kubectl, or empty.
program() {
  if [ "$1" = kubelet ]; then
    path=$(systemctl show kubelet --property=ExecStart --value | sed -n 's/^{ path=\([^ ]*\/kubelet\) .*/\1/p' | tail -n 1)
    if [ -n "$path" ]; then echo "$path"; return; fi
  fi
  command -v "$1" || true
}

source_of_programs() {
  if dpkg-query --search "$(program kubelet)" >/dev/null 2>&1; then echo deb
  elif rpm --query --file "$(program kubelet)" >/dev/null 2>&1; then echo rpm
  else echo binary; fi
}

# kubeadm_for prefers the one that hop has fetched for a version.
kubeadm_for() {
  if [ -e "$home/$1/ready" ]; then echo "$home/$1/kubeadm"; else command -v kubeadm || fail "it has no kubeadm"; fi
}

patch_flag() { if [ -n "$(ls "$patches" 2>/dev/null)" ]; then echo "--patches=$patches"; fi; }

job_state() {
  # The unit comes first: one that has ended has written its status by then.
  field job-unit; systemctl is-active hop-job.service || true
  field job; text "$job/name"
  field job-status; text "$job/status"
  field job-log; text "$job/log" | grep -v -e '^[EWI][0-9]\{4\} ' -e 'stack trace of this error' | tail -n 8
}

# with_apt runs apt on the sources and lists of one version's folder, and leaves the host's own alone.
with_apt() {
  folder=$1 command=$2
  shift 2
  "$command" -o "Dir::Etc::SourceList=$folder/sources.list" -o "Dir::Etc::SourceParts=$folder/sources.list.d" \
    -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder/cache" -o "Dir::Cache::Archives=$folder/cache/archives" "$@"
}

# A repository of Kubernetes's packages has one minor, and says which in its address.
minor_in_address='/v1\.[0-9][0-9]*/deb'

apt_sources() { for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do if [ -f "$file" ]; then echo "$file"; fi; done; }

kubernetes_sources() { apt_sources | while read -r file; do if grep -q "^[^#]*$minor_in_address" "$file"; then echo "$file"; fi; done; }

# set_minor VERSION FILE
set_minor() { sed -i --follow-symlinks "/^ *#/!s|$minor_in_address|/${1%.*}/deb|" "$2"; }

# keeping_holds runs a command that drops the holds on packages, and puts those back whatever happens.
# A file keeps them, in case the host goes down meanwhile.
keeping_holds() {
  if [ ! -e "$home/holds" ]; then apt-mark showhold >"$home/holds"; fi
  status=0
  "$@" || status=$?
  xargs --no-run-if-empty apt-mark hold <"$home/holds" >/dev/null && rm "$home/holds"
  return "$status"
}

apt_install='install --quiet --yes --no-remove --no-install-recommends --allow-change-held-packages --allow-downgrades
  -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold'

# replace FROM TO renames, since a running program cannot be written to.
replace() {
  cp -p "$1" "$2.hop"
  sync "$2.hop"
  mv "$2.hop" "$2"
}

restart_kubelet() {
  systemctl daemon-reload
  systemctl restart kubelet
}

# install_programs VERSION installs what was fetched.
install_programs() {
  if [ -f "$home/$1/packages" ]; then
    if [ -n "$(ls /var/lib/dpkg/updates)" ]; then dpkg --force-confdef --force-confold --configure --pending; fi
    # shellcheck disable=SC2046,SC2086 # One word for each option and package.
    keeping_holds with_apt "$home/$1" apt-get $apt_install --no-download $(cat "$home/$1/packages")
    for file in $(kubernetes_sources); do set_minor "$1" "$file"; done
    return
  fi
  for name in kubeadm kubectl kubelet; do
    if [ -n "$(program "$name")" ]; then replace "$home/$1/$name" "$(readlink -f "$(program "$name")")"; fi
  done
}

# etcd_setting ENVIRONMENT-NAME FLAG is a setting of the unit etcd, which need not run.
etcd_setting() {
  {
    systemctl show etcd --property=Environment --value | tr ' ' '\n'
    systemctl show etcd --property=EnvironmentFiles --value | while read -r file _; do text "$file"; echo; done
    systemctl show etcd --property=ExecStart --value | sed "s/--$2 /--$2=/" | tr ' ' '\n'
  } | sed -n -e "s/^$1=//p" -e "s/^--$2=//p" | tr -d "\"'" | tail -n 1
}

# newest_kernel is empty on a host that has none in /boot.
newest_kernel() { for file in /boot/vmlinuz-*; do if [ -e "$file" ]; then echo "${file#/boot/vmlinuz-}"; fi; done | sort --version-sort | tail -n 1; }

installed_packages() { dpkg-query --show --showformat='${db:Status-Status} ${binary:Package} ${Version}\n' | grep -v -e '^not-installed' -e '^config-files' | cut -d' ' -f2-; }

# set_up_apt FOLDER PREFERENCES gives apt lists, a cache and pins of its own. The host's pins come last, and so count least.
set_up_apt() {
  mkdir -p "$1/lists/partial" "$1/cache/archives/partial"
  { printf '%s\n\n' "$2"; text /etc/apt/preferences; } >"$1/preferences"
  cat >"$1/apt.conf" <<END
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::State::Lists "$1/lists";
Dir::Cache "$1/cache";
Dir::Cache::Archives "$1/cache/archives";
Dir::Etc::Preferences "$1/preferences";
APT::Get::Never-Include-Phased-Updates "true";
END
}

# refresh_lists FOLDER starts from the host's own lists, so that only what is newer is downloaded.
refresh_lists() {
  find /var/lib/apt/lists -maxdepth 1 -type f ! -name lock -exec cp -p --target-directory="$1/lists" {} +
  apt-get --config-file "$1/apt.conf" update --quiet=2 --error-on=any >"$1/log" 2>&1 ||
    fail "apt-get update fails: $(grep '^E:' "$1/log" | head -n 2)"
}

# simulate FOLDER
simulate() { apt-get --config-file "$1/apt.conf" dist-upgrade --simulate -o Debug::NoLocking=true -o Dir::Log::Planner=/dev/null --fix-broken; }

packages=$home/os-packages

# processes NAME... lists those on the host's network. A workload may run programs of the same names.
processes() {
  for name; do
    for file in $(grep -lx "$name" /proc/[0-9]*/comm 2>/dev/null); do
      if [ "$(readlink "${file%/comm}/ns/net")" = "$(readlink /proc/1/ns/net)" ]; then basename "${file%/comm}"; fi
    done
  done
}

# end_processes SECONDS NAME... gives those that run now some time to end, and then kills them.
# shellcheck disable=SC2086 # One word for each process.
end_processes() {
  deadline=$(($(date +%s) + $1))
  shift
  ending=$(processes "$@")
  kill -TERM $ending 2>/dev/null || true
  for pid in $ending; do
    while [ -e "/proc/$pid" ] && [ "$(date +%s)" -lt "$deadline" ]; do sleep 0.1; done
  done
  kill -KILL $ending 2>/dev/null || true
}

