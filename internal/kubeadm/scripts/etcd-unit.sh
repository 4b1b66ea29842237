# etcd-unit stop|start. A member's start ends only once it has a quorum.
if [ "$1" = start ]; then systemctl start --no-block etcd; else systemctl stop etcd; fi
