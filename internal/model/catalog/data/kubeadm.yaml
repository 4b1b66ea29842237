format: 1
kubeadm:
  # The first whose upgrade can leave the add-ons alone.
  oldest: 1.32
  certificateDays: {warn: 90, block: 7}
  strippedFlags: [pod-infra-container-image]
  minors:
    1.32:
      source: kubeadm v1.32.3, config images list
      etcd: 3.5
      containerd: 1.6.0
    1.34:
      source: kubeadm v1.34.3, config images list
      etcd: 3.6
    1.35:
      source: read in the source of kubeadm and the kubelet; not run
      failsOnCgroupV1: true
    1.37:
      source: read in the source of kubeadm and the kubelet; not run
      etcd: 3.7
      droppedConfigs: [kubeadm.k8s.io/v1beta3]
    1.38:
      source: announced by kubeadm's warning on containerd 1.x; not verified
      containerd: 2.0.0
  knownBad:
    1.35.0:
      reason: kubeadm fails at the end of its upgrade where kubeadm-flags.env has no flag.
      fix: 1.35.1
      source: kubernetes/kubeadm#3279; kubernetes/kubernetes#136131
  packages:
    systems: [debian, ubuntu]
    kubernetes: [kubeadm, kubelet, kubectl, kubernetes-cni, cri-tools]
    sensitive:
      kernel: [linux-image-*, linux-modules-*, linux-firmware, "*-microcode", grub*, initramfs-tools*]
      libc: [libc6, libc-bin]
      systemd: [systemd, libsystemd*, udev, dbus]
      sshd: [openssh-server]
      # A restart of systemd-networkd drops the CNI's routing rules: kubernetes/kops#17433.
      network: [systemd-networkd, systemd-resolved, netplan*, network-manager, ifupdown*, iproute2]
      firewall: [iptables, nftables, ufw, firewalld, "*-persistent"]
      container runtime: [containerd*, runc, crun, cri-o*, docker-ce, docker.io]
      etcd: [etcd, etcd-server]
