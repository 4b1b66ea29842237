# try-kubelet VERSION FLAG... has the new kubelet parse a command line, and exit.
kubelet=$home/$1/kubelet
shift
said=$("$kubelet" "$@" --version 2>&1) || fail "$(echo "$said" | grep -i -m 1 -e error -e 'err=' -e unknown)"
