# Arguments: the other pod's URL, the seconds allowed, and names to resolve. The last line says what failed.
url=$1 within=$2
shift 2
start=$(date +%s)

try() {
	failure=$1
	shift
	until timeout 2 "$@" >/dev/null 2>&1; do
		[ $(($(date +%s) - start)) -lt "$within" ] || {
			echo "$failure within ${within}s"
			exit 1
		}
		sleep 1
	done
}

try "a fresh pod did not reach another" wget -q -O /dev/null "$url"
# BusyBox's nslookup ignores the search path for a name with a dot in it.
services=$(awk '$1 == "search" { print $3 }' /etc/resolv.conf)
for name in "kubernetes.default.$services" "$@"; do
	try "a fresh pod did not resolve $name" nslookup "$name"
done
