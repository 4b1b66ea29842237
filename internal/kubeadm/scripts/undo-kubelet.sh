# undo-kubelet VERSION is the job that puts back what the hop to that version has replaced.
work=$home/$1
if [ -f "$work/packages" ]; then
  [ "$(find "$work/previous" -name '*.deb' | wc -l)" -eq "$(wc -l <"$work/packages")" ] || fail "its repository no longer has the old packages"
  # shellcheck disable=SC2086 # One word for each option.
  keeping_holds apt-get $apt_install "$work"/previous/*.deb
fi
cd "$work/before"
find . -type f | while read -r file; do replace "$file" "$(readlink -f "${file#.}")"; done
restart_kubelet
