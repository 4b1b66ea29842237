# restore-files PATH... puts back files from the archive on standard input.
scratch=$(mktemp -d /run/hop-restore.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
tar --extract --gzip --file=- --directory="$scratch"
for path; do
  mkdir -p "${path%/*}"
  # The kubelet skips a file whose name begins with a dot.
  cp -p "$scratch$path" "${path%/*}/.hop"
  mv "${path%/*}/.hop" "$path"
done
