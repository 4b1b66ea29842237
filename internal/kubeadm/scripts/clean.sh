# Removes all that was fetched, once the node runs it.
rm -rf "$home"/v[0-9]* "$job/pods"
