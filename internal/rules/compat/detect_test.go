package compat_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

func pods(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "not an image"}, {Image: image}}}}
}

func deployment(name, image string, labels map[string]string) appsv1.Deployment {
	return appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: appsv1.DeploymentSpec{Template: pods(image)}}
}

func daemonSet(name, image string) appsv1.DaemonSet {
	return appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DaemonSetSpec{Template: pods(image)}}
}

func TestDetect(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	digest := "@sha256:" + strings.Repeat("a", 64)
	workloads := &cluster.Workloads{
		DaemonSets: []appsv1.DaemonSet{
			daemonSet("cilium", "quay.io/cilium/cilium:v1.19.6"+digest),
			daemonSet("cilium-pre-flight-check", "quay.io/cilium/cilium:v1.18.12"),
			daemonSet("cilium-envoy", "quay.io/cilium/cilium-envoy:v1.35.9"),
			daemonSet("longhorn-manager", "mirror.example:5000/hub/longhornio/longhorn-manager:v1.11.3-hotfix-1"),
			daemonSet("calico-node", "calico/node"+digest),
		},
		Deployments: []appsv1.Deployment{
			deployment("kyverno-admission-controller", "reg.kyverno.io/kyverno/kyverno:v1.16.1", map[string]string{"helm.toolkit.fluxcd.io/name": "kyverno"}),
			deployment("cnpg", "ghcr.io/cloudnative-pg/cloudnative-pg:1.28.0-ubi9", nil),
			deployment("cert-manager", "quay.io/jetstack/cert-manager-controller:v1.19.2", map[string]string{"argocd.argoproj.io/instance": "base"}),
			deployment("second-cert-manager", "quay.io/jetstack/cert-manager-controller:v1.20.0", nil),
			deployment("kustomize-controller", "ghcr.io/fluxcd/kustomize-controller:v1.7.0", map[string]string{"app.kubernetes.io/version": "v2.7.1"}),
			deployment("rook-ceph-operator", "docker.io/rook/ceph:v1.19.1", nil),
			deployment("rook-ceph-tools", "docker.io/rook/ceph:v1.15.0", nil),
			deployment("envoy-gateway", "envoyproxy/gateway:v1.8.0", nil),
			deployment("lookalike", "notenvoyproxy/gateway:v1.2.0", nil),
		},
		StatefulSets: []appsv1.StatefulSet{{
			ObjectMeta: metav1.ObjectMeta{Name: "argocd-application-controller", Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "argo"}},
			Spec:       appsv1.StatefulSetSpec{Template: pods("quay.io/argoproj/argocd:v3.3.2")},
		}},
	}
	nodes := &cluster.Cluster{Nodes: []cluster.Node{{
		Machine: cluster.Machine{OS: cluster.OS{Version: version.MustParse("1.13.5")}},
		Runs:    map[cluster.Process]cluster.Running{cluster.Kubelet: {Version: version.MustParse("1.36.2")}},
	}}}

	found := map[cluster.Component]string{}
	for component, v := range compat.Detect(cat, nodes, workloads) {
		found[component] = v.String()
	}
	assert.Equal(t, map[cluster.Component]string{
		"talos": "1.13.5", "kubernetes": "1.36.2", "cilium": "1.19.6", "longhorn": "1.11.3", "calico": "", "kyverno": "1.16.1",
		"cloudnative-pg": "1.28.0", "cert-manager": "1.19.2", "flux": "2.7.1", "rook": "1.19.1", "envoy-gateway": "1.8.0", "argo-cd": "3.3.2",
	}, found)
	assert.Equal(t, map[cluster.Component]string{"kyverno": "Flux", "cert-manager": "Argo CD", "argo-cd": "Argo CD"}, compat.Owners(cat, workloads, func(live diff.Objects) []cluster.Claim {
		return cluster.ClaimsOn(live[live.IDs()[0]])
	}))
}

func TestWithPlannedTakesOnlyChartsNumberedAsTheirAddon(t *testing.T) {
	cat, err := catalog.Load(nil)
	require.NoError(t, err)
	v := version.MustParse
	live := compat.State{"talos": v("1.13.5"), "kyverno": v("1.16.1"), "rook": v("1.18.0"), "cilium": v("1.19.6")}
	planned := compat.State{"talos": v("1.14.2"), "kyverno": v("3.7.0"), "rook-ceph": v("1.19.0"), "cilium": {}}
	assert.Equal(t, compat.State{"talos": v("1.14.2"), "kyverno": v("1.16.1"), "rook": v("1.19.0"), "cilium": v("1.19.6")},
		compat.WithPlanned(cat, live, planned))
	assert.Equal(t, v("1.13.5"), live["talos"])
}
