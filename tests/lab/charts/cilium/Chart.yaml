apiVersion: v2
name: cilium
description: A stand-in with Cilium's object names and habits. It cannot run a network.
version: [[ .Version ]]
appVersion: [[ .Version ]]
kubeVersion: ">= 1.21.0-0"
