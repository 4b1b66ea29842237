package workloads

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"strings"
	"text/template"
)

//go:embed manifests/*.yaml
var manifestFiles embed.FS

var manifests = template.Must(template.New("").Funcs(template.FuncMap{
	"join": func(names []string) string { return strings.Join(names, ",") },
}).ParseFS(manifestFiles, "manifests/*.yaml"))

// Installable is one of the types below. Each field may be left out, unless its comment says otherwise.
type Installable interface{ manifest() string }

// App is a Deployment and a Service, both with its name, whose pods have the label app=<Name>.
type App struct {
	// Name is required. The namespace is "default" unless given.
	Namespace, Name string
	Replicas        int
	// Node is where the pods prefer to run.
	Node string
	// Claim is a volume claim to mount, such as that of a LonghornVolume or a LocalVolume.
	Claim string
	// MinAvailable adds a disruption budget with the app's name.
	MinAvailable int
}

// LocalVolume is a claim that only one node can serve.
type LocalVolume struct {
	// Name is required. Without a Node, the volume is made where its first pod is scheduled.
	Namespace, Name, Node string
}

// Longhorn runs on every node that takes pods, and brings the storage class "longhorn".
type Longhorn struct {
	// Version is the manager's, such as 1.11.2.
	Version     string
	DrainPolicy string
}

// LonghornVolume is a claim on Longhorn. Its Volume, named by VolumeName, is attached while a pod mounts it.
type LonghornVolume struct {
	// Name is required.
	Namespace, Name string
	// Nodes hold one replica each. Without them there are to be three replicas, wherever they fit.
	Nodes []string
}

// Postgres is a CloudNativePG cluster, with the operator. Its first instance, <Name>-1, is the first primary.
type Postgres struct {
	// The defaults are db and pg.
	Namespace, Name string
	Instances       int
	// Nodes are where the instances start.
	Nodes []string
	// StorageClass is "local-path", which ties each instance to its node, or "longhorn".
	StorageClass string
	NoBudget     bool
	// Version is the operator's.
	Version string
}

// Kyverno is a fail-closed webhook on creating and deleting pods outside kube-system and its own namespace.
// Its pods have the label app=kyverno-admission-controller.
type Kyverno struct {
	Version  string
	Replicas int
	// Node is where the pods prefer to run.
	Node string
}

// Vault is StatefulSet vault/vault, with the budget that its chart gives it. There are three replicas unless given.
type Vault struct{ Replicas int }

// Rook is the operator and CephCluster rook-ceph/rook-ceph.
type Rook struct {
	Version string
	// Nodes get an OSD each. Ceph warns while one of them is down.
	Nodes []string
}

// ArgoCD is the application controller and Application argocd/apps.
type ArgoCD struct{ Version string }

// Flux is the kustomize controller and Kustomization flux-system/flux-system.
type Flux struct{ Version string }

// MetricsServer serves the metrics API while its pod is ready.
type MetricsServer struct{}

func (App) manifest() string            { return "app.yaml" }
func (LocalVolume) manifest() string    { return "local-volume.yaml" }
func (Longhorn) manifest() string       { return "longhorn.yaml" }
func (LonghornVolume) manifest() string { return "longhorn-volume.yaml" }
func (Postgres) manifest() string       { return "postgres.yaml" }
func (Kyverno) manifest() string        { return "kyverno.yaml" }
func (Vault) manifest() string          { return "vault.yaml" }
func (Rook) manifest() string           { return "rook.yaml" }
func (ArgoCD) manifest() string         { return "argo-cd.yaml" }
func (Flux) manifest() string           { return "flux.yaml" }
func (MetricsServer) manifest() string  { return "metrics-server.yaml" }

// Manifest is the YAML that Install applies, which a scenario may list as well.
func Manifest(things ...Installable) ([]byte, error) {
	var text bytes.Buffer
	for _, thing := range things {
		text.WriteString("\n---\n")
		if err := manifests.ExecuteTemplate(&text, thing.manifest(), thing); err != nil {
			return nil, fmt.Errorf("%T: %w", thing, err)
		}
	}
	return text.Bytes(), nil
}

// Install applies things in order, and then waits as Settle does.
func (w *Workloads) Install(ctx context.Context, things ...Installable) error {
	manifest, err := Manifest(things...)
	if err != nil {
		return err
	}
	if err := w.plane.Apply(ctx, manifest); err != nil {
		return err
	}
	return w.Settle(ctx)
}
