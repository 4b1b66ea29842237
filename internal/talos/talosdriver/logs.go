package talosdriver

import (
	"context"
	"fmt"
	"path"

	"github.com/hop-cluster/hop/internal/engine/evidence"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

func (m machines) Logs(ctx context.Context, node cluster.Node) map[string][]byte {
	var logs evidence.Logs
	services := []string{"machined", "controller-runtime", "kubelet"}
	if node.ControlPlane {
		services = append(services, "etcd")
	}
	for _, service := range services {
		logs.Read(node.Name+"_"+service+".log", func() ([]byte, error) { return m.ServiceLog(ctx, node.Address, service, evidence.Lines) })
	}
	if node.ControlPlane {
		// These come from the node's files, as the Kubernetes API may be what has failed.
		files, _ := m.ControlPlaneLogs(ctx, node.Address)
		for _, file := range files {
			// The folder two up names the pod, and its UID.
			name := fmt.Sprintf("%s_%d.log", path.Base(path.Dir(path.Dir(file.Path))), file.Restarts)
			logs.Read(name, func() ([]byte, error) { return m.ReadFile(ctx, node.Address, file.Path) })
		}
	}
	return logs.Wait()
}
