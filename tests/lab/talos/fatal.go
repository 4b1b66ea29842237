package talos

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"

	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// This file has what Talos accepts in a config, and then fails on.

// writeFiles is the boot's task for machine.files.
func writeFiles(config *nodeconfig.Config) error {
	files, err := config.Machine().Files()
	for _, file := range files {
		allowed := strings.HasPrefix(file.Path(), "/var/") || file.Path() == "/etc/cri/conf.d/20-customization.part" || path.Dir(file.Path()) == "/etc/kubernetes/manifests"
		if file.Op() == "create" && !allowed {
			return fmt.Errorf("create operation not allowed outside of /var: %q", file.Path())
		}
	}
	return err
}

// etcdTakesFlags reports whether etcd knows its extra flags.
func etcdTakesFlags(config *nodeconfig.Config) bool {
	for flag := range config.EtcdArgs() {
		if strings.HasPrefix(flag, "experimental-") && release.Minor(release.ImageVersion(config.EtcdImage())) >= 7 {
			return false
		}
	}
	return true
}

var defaultRuntime = regexp.MustCompile(`default_runtime_name\s*=\s*\\?"(\w+)`)

// Containers fails while the CRI plugin is not loaded, which a default runtime that is defined nowhere causes.
// containerd itself runs on, and passes Talos's health check. The lab lists no containers.
func (b *boot) Containers(context.Context, *machine.ContainersRequest) (*machine.ContainersResponse, error) {
	var raw string
	b.locked(func() { raw = string(b.config.Raw) })
	if name := defaultRuntime.FindStringSubmatch(raw); name != nil && name[1] != "runc" && !strings.Contains(raw, "runtimes."+name[1]) {
		return nil, errors.New("unknown service runtime.v1.RuntimeService")
	}
	return &machine.ContainersResponse{Messages: []*machine.Container{{}}}, nil
}
