# addon VERSION NAME
# shellcheck disable=SC2046 # The flag may be absent.
"$(kubeadm_for "$1")" upgrade node phase addon "$2" $(patch_flag)
