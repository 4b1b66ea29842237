package lab

import (
	"fmt"
	"path/filepath"

	"k8s.io/client-go/kubernetes"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// Adopt takes a cluster that runs already for the scenario's, so that tests can run on Talos's official images.
// from is a folder with its talosconfig and kubeconfig. The lab has no power over its nodes, and nothing to close.
func Adopt(s *scenario.Scenario, dir, from string) (l *Lab, err error) {
	if !filepath.IsAbs(from) {
		return nil, fmt.Errorf("%q is not the absolute path of a folder with a talosconfig and a kubeconfig", from)
	}
	l = &Lab{Scenario: s, Dir: dir, Talosconfig: filepath.Join(from, "talosconfig"), Kubeconfig: filepath.Join(from, "kubeconfig")}
	if l.Charts, err = charts.Repository(dir, s.PublishedCharts()); err != nil {
		return nil, err
	}
	if l.admin, err = l.RESTConfig(); err != nil {
		return nil, err
	}
	l.kube, err = kubernetes.NewForConfig(l.admin)
	return l, err
}
