package chart

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/kube"
)

// ciliumResources are the ones that people write. Cilium rebuilds its endpoints, identities and nodes by itself.
var ciliumResources = []string{
	"ciliumnetworkpolicies", "ciliumclusterwidenetworkpolicies", "ciliumcidrgroups", "ciliumloadbalancerippools",
	"ciliumpodippools", "ciliuml2announcementpolicies", "ciliumbgppeeringpolicies", "ciliumbgpclusterconfigs",
	"ciliumbgppeerconfigs", "ciliumbgpadvertisements", "ciliumbgpnodeconfigoverrides", "ciliumegressgatewaypolicies",
	"ciliumlocalredirectpolicies", "ciliumenvoyconfigs", "ciliumclusterwideenvoyconfigs", "ciliumnodeconfigs",
	"ciliumgatewayclassconfigs",
}

// Saves are the files for a backup, by relative path: each Helm release's values, and Cilium's objects and config.
// The values may hold secrets.
func Saves(ctx context.Context, client *kube.Client) (map[string][]byte, error) {
	files := map[string][]byte{}
	all, err := All(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, r := range all {
		base := r.Base()
		text, err := yaml.Marshal(merge(nil, base.Values))
		if err != nil {
			return nil, err
		}
		head := fmt.Appendf(nil, "# chart %s %s, revision %d\n", base.Chart, base.Version, base.Number)
		files["helm/"+r.String()+".values.yaml"] = append(head, text...)
	}

	for _, resource := range ciliumResources {
		if err := save(ctx, client, files, "cilium/"+resource+".yaml", resource+".cilium.io", ""); err != nil {
			return nil, err
		}
	}
	return files, save(ctx, client, files, "cilium/cilium-config.yaml", "configmaps", "cilium-config")
}

// save writes objects so that `kubectl apply` takes them back.
func save(ctx context.Context, client *kube.Client, files map[string][]byte, path, resource, name string) error {
	objects, err := client.Named(ctx, resource, name)
	if err != nil {
		return err
	}
	for _, object := range objects {
		delete(object.Object, "status")
		for _, field := range []string{"managedFields", "resourceVersion", "uid", "generation", "creationTimestamp"} {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		files[path] = append(files[path], slices.Concat([]byte("---\n"), text)...)
	}
	return nil
}
