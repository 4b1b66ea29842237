// Command runc stands in front of the real runc inside a container node. Talos and the kubelet ask for containers
// that could change the host, or that need rights which the node lacks, so each spec is narrowed before it runs.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
)

const runc = "/usr/libexec/runc"

func main() {
	if i := slices.Index(os.Args, "--bundle"); i > 0 {
		if err := rewrite(filepath.Join(os.Args[i+1], "config.json")); err != nil {
			log.Fatal(err)
		}
	}
	log.Fatal(syscall.Exec(runc, os.Args, os.Environ()))
}

func rewrite(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var spec specs.Spec
	if err := json.Unmarshal(text, &spec); err != nil {
		return err
	}
	narrow(&spec)
	if text, err = json.Marshal(spec); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func narrow(spec *specs.Spec) {
	// Both take CAP_SYS_RESOURCE.
	if score := spec.Process.OOMScoreAdj; score != nil && *score < 0 {
		spec.Process.OOMScoreAdj = nil
	}
	spec.Process.Rlimits = nil

	// runc adds null, zero, full, random, urandom, tty and ptmx by itself.
	if spec.Linux.Resources == nil {
		spec.Linux.Resources = &specs.LinuxResources{}
	}
	spec.Linux.Resources.Devices = []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}
	spec.Linux.Devices = nil

	// Of /proc/sys, only net belongs to the node.
	for _, shared := range []string{"sys/abi", "sys/debug", "sys/dev", "sys/fs", "sys/kernel", "sys/vm", "sysrq-trigger", "irq", "bus"} {
		spec.Linux.ReadonlyPaths = append(spec.Linux.ReadonlyPaths, "/proc/"+shared)
	}
	for i := range spec.Mounts {
		switch mount := &spec.Mounts[i]; {
		case mount.Source == "/sys/fs/cgroup":
			// With cgroup v1, each controller is a mount of its own.
			mount.Options = append(mount.Options, "rbind")
		case mount.Type == "sysfs" || mount.Source == "/sys":
			mount.Options = append(mount.Options, "ro")
		}
	}
}
