# packages-upgrade LABEL remove|keep is the job that installs what was downloaded.
work=$packages/$1
export UCF_FORCE_CONFFOLD=1 APT_LISTCHANGES_FRONTEND=none
[ -e "$work/began" ] || : >"$work/began"
if [ -n "$(ls /var/lib/dpkg/updates)" ]; then
  # A package that fails here may be one that the upgrade replaces.
  dpkg --force-confdef --force-confold --configure --pending || true
fi
if [ "$2" = keep ]; then set -- --no-remove; else set --; fi
apt-get --config-file "$work/apt.conf" dist-upgrade --quiet --yes --no-download --fix-broken "$@" \
  -o DPkg::Lock::Timeout=600 -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold
[ -z "$(dpkg --audit)" ] || fail "$(dpkg --audit)"
