# Starts the kubelet anew. Only then does it register a Node that the backup lacks.
restart_kubelet
rm -rf "$home/parked" "$home"/v[0-9]*
