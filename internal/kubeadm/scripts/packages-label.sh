# packages-label LABEL [BOOT] notes that the host has a label's packages, and the boot that it must leave for them.
mkdir -p "$home"
{ text "$home/labels" | grep -v "^$1 " || true; echo "$1 ${2:-}"; } >"$home/labels.new"
sync "$home/labels.new"
mv "$home/labels.new" "$home/labels"
