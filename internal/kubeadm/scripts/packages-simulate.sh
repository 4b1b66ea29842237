# packages-simulate LABEL PREFERENCES says what an upgrade would do. It goes by what was downloaded for the label, if
# anything was, and otherwise by lists that it removes again.
work=$packages/$1
if [ ! -e "$work/ready" ]; then
  work=$(mktemp -d /var/tmp/hop-apt.XXXXXX)
  trap 'rm -rf "$work"' EXIT
  chmod 755 "$work"
  set_up_apt "$work" "$2"
  refresh_lists "$work"
fi
field simulation; simulate "$work"
