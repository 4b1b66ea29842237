package talos

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
)

const inventoryName = constants.KubernetesBootstrapManifestsInventoryName

//go:embed manifests
var manifestFiles embed.FS

var manifestTemplates = template.Must(template.ParseFS(manifestFiles, "manifests/*.yaml"))

// manifestSources returns the YAML of the bootstrap manifests, by resource ID.
func manifestSources(config *nodeconfig.Config) map[string]string {
	cluster := config.Cluster()
	values := map[string]any{
		"TokenID": cluster.Token().ID(), "TokenSecret": cluster.Token().Secret(),
		"ProxyImage": config.Image(nodeconfig.Proxy),
		"ProxyArgs": command(map[string]string{
			"cluster-cidr": strings.Join(cluster.Network().PodCIDRs(), ","), "hostname-override": "$(NODE_NAME)", "proxy-mode": "nftables",
		}, config.ExtraArgs(nodeconfig.Proxy)),
		"CoreDNSImage": config.CoreDNSImage(), "Domain": cluster.Network().DNSDomain(), "DNSAddr": plane.DNSAddr,
	}
	sources := map[string]string{}
	for id, enabled := range map[string]bool{
		"00-kubelet-bootstrapping-token": true,
		"01-csr-node-bootstrap":          true,
		"05-flannel":                     cluster.Network().CNI().Name() == constants.FlannelCNI,
		"10-kube-proxy":                  cluster.Proxy().Enabled(),
		"11-core-dns":                    cluster.CoreDNS().Enabled(),
		"11-core-dns-svc":                cluster.CoreDNS().Enabled(),
	} {
		if enabled {
			var out bytes.Buffer
			check(manifestTemplates.ExecuteTemplate(&out, id+".yaml", values))
			sources[id] = out.String()
		}
	}
	for _, inline := range cluster.InlineManifests() {
		sources["99-"+inline.Name()] = inline.Contents()
	}
	return sources
}

// publishManifests leaves out a manifest that does not parse, as Talos does. It needs the node's lock.
func (b *boot) publishManifests() {
	var all []encoded
	var objects []*unstructured.Unstructured
	sources := manifestSources(b.config)
	for _, id := range slices.Sorted(maps.Keys(sources)) {
		parsed, err := parseManifest(sources[id])
		if err != nil {
			continue
		}
		manifest := k8s.NewManifest(k8s.ControlPlaneNamespaceName, id)
		for _, object := range parsed {
			manifest.TypedSpec().Items = append(manifest.TypedSpec().Items, k8s.SingleManifest{Object: object.Object})
		}
		all, objects = append(all, encode(manifest)), append(objects, parsed...)
	}
	if b.resources.replace(k8s.ManifestType, all) {
		b.manifests = objects
		signal(b.manifestsChanged)
	}
}

func parseManifest(source string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(source))
	for {
		object := &unstructured.Unstructured{}
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, err
		case object != nil && len(object.Object) > 0:
			objects = append(objects, object)
		}
	}
}

// applyManifests creates the objects that are missing, at boot and whenever the manifests change. It never
// updates or deletes one.
func (b *boot) applyManifests() {
	for {
		select {
		case <-b.manifestsChanged:
		case <-b.loop.Done():
			return
		}
		var objects []*unstructured.Unstructured
		b.locked(func() { objects = slices.Clone(b.manifests) })
		err := b.createMissing(b.loop, objects)
		b.locked(func() { b.manifestsApplied, b.manifestsErr = err == nil, err })
		if err != nil && sleep(b.loop, time.Second) {
			signal(b.manifestsChanged)
		}
	}
}

func (b *boot) createMissing(ctx context.Context, objects []*unstructured.Unstructured) error {
	c := b.cluster
	select {
	case c.applying <- struct{}{}:
		defer func() { <-c.applying }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// From 1.13 an inventory lists what Talos has applied, and an object on it is not created again.
	inventory := &corev1.ConfigMap{}
	configMaps := c.Plane.Client().CoreV1().ConfigMaps(metav1.NamespaceSystem)
	if b.image.Release.HasLifecycle() {
		var err error
		if inventory, err = configMaps.Get(ctx, inventoryName, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			inventory, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: inventoryName}}, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
	}
	if inventory.Data == nil {
		inventory.Data = map[string]string{}
	}

	rank := map[string]int{"Namespace": -2, "CustomResourceDefinition": -1}
	slices.SortStableFunc(objects, func(x, y *unstructured.Unstructured) int { return rank[x.GetKind()] - rank[y.GetKind()] })
	listed := len(inventory.Data)
	var errs error
	for _, object := range objects {
		if err := b.create(ctx, object.DeepCopy(), inventory.Data); err != nil {
			errs = errors.Join(errs, fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err))
		}
	}
	if b.image.Release.HasLifecycle() && len(inventory.Data) != listed {
		_, err := configMaps.Update(ctx, inventory, metav1.UpdateOptions{FieldManager: constants.KubernetesFieldManagerName})
		errs = errors.Join(errs, err)
	}
	return errs
}

func (b *boot) create(ctx context.Context, object *unstructured.Unstructured, inventory map[string]string) error {
	kind := object.GroupVersionKind()
	mapping, err := b.cluster.mapper.RESTMappingWithContext(ctx, kind.GroupKind(), kind.Version)
	if err != nil {
		b.cluster.mapper.ResetWithContext(ctx)
		return err
	}
	namespace := ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	}
	object.SetNamespace(namespace)
	key := strings.Join([]string{namespace, strings.ReplaceAll(object.GetName(), ":", "__"), kind.Group, kind.Kind}, "_")
	if _, listed := inventory[key]; listed {
		return nil
	}
	client := b.cluster.Plane.Dynamic().Resource(mapping.Resource).Namespace(namespace)
	switch _, err = client.Get(ctx, object.GetName(), metav1.GetOptions{}); {
	case apierrors.IsNotFound(err) && b.image.Release.HasLifecycle():
		err = unstructured.SetNestedField(object.Object, inventoryName, "metadata", "annotations", "config.k8s.io/owning-inventory")
		if err == nil {
			_, err = client.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: constants.KubernetesFieldManagerName})
		}
	case apierrors.IsNotFound(err):
		_, err = client.Create(ctx, object, metav1.CreateOptions{FieldManager: constants.KubernetesFieldManagerName})
	}
	if err == nil {
		inventory[key] = ""
	}
	return err
}

func newMapper(p *plane.Plane) *restmapper.DeferredDiscoveryRESTMapper {
	return restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(p.Client().Discovery()))
}

// WaitReady waits until every node is ready and the bootstrap manifests exist.
func (c *Cluster) WaitReady(ctx context.Context) error {
	for _, n := range c.nodes {
		if err := n.WaitReady(ctx); err != nil {
			return err
		}
	}
	for _, n := range c.controlPlanes() {
		for {
			n.mu.Lock()
			applied, cause := n.last.manifestsApplied, n.last.manifestsErr
			n.mu.Unlock()
			if applied {
				break
			}
			if apierrors.IsInvalid(cause) || !sleep(ctx, 20*time.Millisecond) {
				return fmt.Errorf("waiting for the bootstrap manifests of %s: %w", n.Name(), errors.Join(ctx.Err(), cause))
			}
		}
	}
	return nil
}
