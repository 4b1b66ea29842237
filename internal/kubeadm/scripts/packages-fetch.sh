# packages-fetch LABEL PREFERENCES PINS downloads an upgrade. Its lists stay as they are from then on.
work=$packages/$1
if [ ! -e "$work/ready" ]; then
  # What an earlier label has left is of no use any more.
  rm -rf "${packages:?}"/*/
  set_up_apt "$work" "$2"
  refresh_lists "$work"
fi
apt-get --config-file "$work/apt.conf" dist-upgrade --quiet=2 --yes --download-only -o Debug::NoLocking=true --fix-broken >&2
printf '%s' "$3" >"$packages/$1.pins"
: >"$work/ready"
field simulation; simulate "$work"
