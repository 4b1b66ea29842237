# fetch VERSION MIRROR puts a version's programs in hop's folder, and changes nothing that runs.
version=$1 mirror=$2 work=$home/$1
if [ -e "$work/ready" ]; then exit; fi
rm -rf "$work"
mkdir -p "$work"
cd "$work"

fetch_binaries() {
  case $(uname -m) in
  x86_64) architecture=amd64 ;;
  aarch64) architecture=arm64 ;;
  *) architecture=$(uname -m) ;;
  esac
  for name in kubeadm kubelet kubectl; do
    if [ "$name" = kubectl ] && [ -z "$(program kubectl)" ]; then continue; fi
    address=$mirror/release/$version/bin/linux/$architecture/$name
    for suffix in .sha256 ''; do
      curl --fail --silent --show-error --location --retry 3 --output "$name$suffix" --url "$address$suffix" || fail "cannot fetch $address$suffix"
    done
    [ "$(sha256sum <"$name" | cut -c1-64)" = "$(head -c 64 "$name.sha256")" ] || fail "$address does not have its published checksum"
    chmod 755 "$name"
  done
}

fetch_packages() {
  mkdir -p sources.list.d lists/partial cache/archives/partial previous
  : >sources.list
  sources=$(kubernetes_sources)
  # A repository with every minor may be any of them.
  for file in ${sources:-$(apt_sources)}; do
    cp "$file" sources.list.d/
    set_minor "$version" "sources.list.d/${file##*/}"
  done
  with_apt "$work" apt-get update --quiet=2 --error-on=any >&2 || fail "cannot read the repository of Kubernetes ${version%.*}"
  for name in kubeadm kubelet kubectl; do
    installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Version}' "$name" 2>/dev/null) || continue
    [ "${installed% *}" = installed ] || continue
    offered=$(with_apt "$work" apt-cache madison "$name" | tr -d ' ' | cut -d'|' -f2 | grep -m 1 "^${version#v}-") ||
      fail "its repository has no package of $name ${version#v}"
    echo "$name=$offered" >>packages
    # These are only for an undo, and the repository may have dropped them.
    (cd previous && apt-get download --quiet=2 "$name=${installed#* }") >/dev/null 2>&1 || true
  done
  # shellcheck disable=SC2046 # One word for each package.
  with_apt "$work" apt-get install --quiet=2 --yes --download-only --reinstall --no-remove --no-install-recommends \
    --allow-change-held-packages --allow-downgrades -o Debug::NoLocking=true $(cat packages) >&2
  for name in kubeadm kubelet; do
    dpkg-deb --extract cache/archives/"$name"_*.deb unpacked
    mv "unpacked/usr/bin/$name" .
  done
  rm -rf unpacked
}

if [ "$(source_of_programs)" = deb ]; then fetch_packages; else fetch_binaries; fi
[ "$(./kubeadm version --output=short)" = "$version" ] || fail "what was fetched is not kubeadm $version"
[ "$(./kubelet --version)" = "Kubernetes $version" ] || fail "what was fetched is not kubelet $version"
sync --file-system .
: >ready
