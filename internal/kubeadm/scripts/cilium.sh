# cilium MARK-FILE BTF-FILE
field mark; cat "$1"
field btf; if [ -e "$2" ]; then echo yes; fi
