package stack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/realkubeadm"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

// ciliumPatches is the newest patch of each minor of Cilium 1, up to which the lab's own chart is offered.
var ciliumPatches = map[uint64]int{15: 19, 16: 19, 17: 18, 18: 18, 19: 12, 20: 6}

// NewRootStack makes a stack of the root program whose config holds a scenario's versions.
func (w *Workspace) NewRootStack(ctx context.Context, s *scenario.Scenario) (*Stack, error) {
	values, err := w.rootConfig(s)
	if err != nil {
		return nil, err
	}
	stack, err := w.NewStack(ctx, w.Root)
	if err != nil {
		return nil, err
	}
	if err := stack.Set(values); err != nil {
		stack.Remove()
		return nil, err
	}
	return stack, nil
}

// RootProgram is the folder of the root program's source.
func (w *Workspace) RootProgram() string { return filepath.Join(w.Root, "program") }

// BackupDir is where the lab's stacks keep their backups.
func (w *Workspace) BackupDir() string { return filepath.Join(w.Dir, "backups") }

func (w *Workspace) rootConfig(s *scenario.Scenario) (map[string]any, error) {
	if s.Engine == scenario.Kubeadm {
		return map[string]any{
			"kubeVersion":    s.Kubernetes,
			"hop:backupDir":  w.BackupDir(),
			"hop:kubeconfig": w.Getenv("KUBECONFIG"),
			"hop:ssh":        map[string]string{"config": filepath.Join(w.Dir, realkubeadm.SSHConfigFile)},
			"hop:mirrors":    map[string]string{"binaries": realkubeadm.Base},
		}, nil
	}
	values := map[string]any{
		"talosVersion":        s.Talos,
		"talosInstallVersion": s.Talos,
		"kubeVersion":         s.Kubernetes,
		"hop:backupDir":       w.BackupDir(),
	}
	published, err := publishedCilium(s.PublishedCharts())
	if err != nil {
		return nil, err
	}
	if len(published) > 0 {
		if values["hop:catalogFile"], err = w.writeOverlay(published); err != nil {
			return nil, err
		}
	}
	if s.Cilium == nil {
		return values, nil
	}
	installed, err := semver.NewVersion(s.Cilium.Version)
	if err != nil {
		return nil, fmt.Errorf("cilium.version: %w", err)
	}
	values["ciliumVersion"] = s.Cilium.Version
	values["ciliumRepository"], err = charts.Repository(w.Dir, s.PublishedCharts(), offeredCilium(installed, published)...)
	return values, err
}

func publishedCilium(dir string) ([]*semver.Version, error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", scenario.PublishedVariable, err)
	}
	var versions []*semver.Version
	for _, entry := range entries {
		text := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "cilium-"), ".tgz")
		if v, err := semver.StrictNewVersion(text); err == nil {
			versions = append(versions, v)
		}
	}
	if len(versions) == 0 {
		return nil, fmt.Errorf("%s: %s holds no cilium-<version>.tgz", scenario.PublishedVariable, dir)
	}
	return versions, nil
}

// offeredCilium is the published charts if there are any, else every patch from the minor before the installed one.
func offeredCilium(installed *semver.Version, published []*semver.Version) []string {
	versions := []string{installed.String()}
	for _, v := range published {
		versions = append(versions, v.String())
	}
	for minor, newest := range ciliumPatches {
		if len(published) > 0 || minor+1 < installed.Minor() {
			continue
		}
		for patch := range newest + 1 {
			versions = append(versions, fmt.Sprintf("1.%d.%d", minor, patch))
		}
	}
	return versions
}

// writeOverlay makes the newest published patches the newest that hop knows, or it would ask for charts not at hand.
func (w *Workspace) writeOverlay(published []*semver.Version) (string, error) {
	type release struct{ Newest *semver.Version }
	releases := map[string]release{}
	for _, v := range published {
		line := fmt.Sprintf("%d.%d", v.Major(), v.Minor())
		if known := releases[line].Newest; known == nil || known.LessThan(v) {
			releases[line] = release{Newest: v}
		}
	}
	text, err := yaml.Marshal(map[string]any{"components": map[string]any{"cilium": map[string]any{"releases": releases}}})
	if err != nil {
		return "", err
	}
	path := filepath.Join(w.Dir, "catalog.yaml")
	return path, os.WriteFile(path, text, 0o600)
}
