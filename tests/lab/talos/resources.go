package talos

import (
	"context"
	"slices"
	"sync"

	cosi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/cosi-project/runtime/pkg/state/protobuf/server"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"github.com/siderolabs/talos/pkg/machinery/resources/cluster"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/etcd"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hop-cluster/hop/tests/lab/talos/apid"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// Resource types of Talos 1.14 that machinery does not have.
const (
	bootIDType    = "BootIDs.runtime.talos.dev"
	schematicType = "ImageFactorySchematics.runtime.talos.dev"
)

var served = []meta.ResourceWithRD{
	&meta.ResourceDefinition{},
	&block.SystemDisk{}, &block.VolumeStatus{},
	&cluster.Identity{}, &cluster.Info{}, &cluster.Member{},
	&config.MachineConfig{}, &config.MachineType{},
	&etcd.Member{}, &etcd.Spec{},
	&hardware.SystemInformation{},
	&k8s.APIServerConfig{}, &k8s.ControllerManagerConfig{}, &k8s.SchedulerConfig{}, &k8s.KubeletSpec{},
	&k8s.Manifest{}, &k8s.NodeIP{}, &k8s.Nodename{}, &k8s.StaticPod{}, &k8s.StaticPodStatus{},
	&network.HostDNSConfig{}, &network.HostnameStatus{}, &network.NodeAddress{},
	&runtime.Diagnostic{}, &runtime.ExtensionStatus{}, &runtime.KernelCmdline{}, &runtime.KernelParamStatus{},
	&runtime.MachineStatus{}, &runtime.MetaKey{}, &runtime.PlatformMetadata{}, &runtime.SecurityState{}, &runtime.Version{},
	&v1alpha1.Service{},
}

// encoded is a resource as it goes over the wire. The state holds nothing else, because machinery has no
// type for some resources, and would refuse to hold a config of 1.14.
type encoded struct {
	md    resource.Metadata
	proto []byte
	yaml  string
}

func encode(r resource.Resource) encoded {
	spec := must(must(protobuf.FromResource(r)).Marshal()).GetSpec()
	return encoded{md: *r.Metadata(), proto: spec.GetProtoSpec(), yaml: spec.GetYamlSpec()}
}

// resources is one boot's COSI state.
type resources struct {
	state state.State
	// sensitive has every served type.
	sensitive map[resource.Type]bool

	mu sync.Mutex
	// specs has the YAML of each resource, to tell a change from a repeat.
	specs map[resourceKey]string
}

type resourceKey struct{ namespace, kind, id string }

func keyOf(md resource.Metadata) resourceKey { return resourceKey{md.Namespace(), md.Type(), md.ID()} }

func newResources(talos release.Release) *resources {
	r := &resources{
		state:     state.WrapCore(namespaced.NewState(inmem.Build)),
		sensitive: map[resource.Type]bool{},
		specs:     map[resourceKey]string{},
	}
	var definitions []meta.ResourceDefinitionSpec
	for _, kind := range served {
		definitions = append(definitions, kind.ResourceDefinition())
	}
	if talos.HasDocuments() {
		definitions = append(definitions,
			meta.ResourceDefinitionSpec{Type: bootIDType, DefaultNamespace: runtime.NamespaceName},
			meta.ResourceDefinitionSpec{Type: schematicType, DefaultNamespace: runtime.NamespaceName})
	}
	for _, definition := range definitions {
		r.sensitive[definition.Type] = definition.Sensitivity == meta.Sensitive
		check(r.state.Create(context.Background(), must(meta.NewResourceDefinition(definition))))
	}
	return r
}

func (r *resources) server() cosi.StateServer {
	return server.NewState(state.Filter(r.state, func(ctx context.Context, access state.Access) error {
		sensitive, supported := r.sensitive[access.ResourceType]
		switch {
		case !access.Verb.Readonly():
			return status.Error(codes.PermissionDenied, "write access is not allowed")
		case !supported:
			return status.Errorf(codes.PermissionDenied, "resource type %q is not supported", access.ResourceType)
		case sensitive && !apid.HasRole(ctx, role.Admin):
			return apid.ErrNotAuthorized
		}
		return nil
	}))
}

// put creates or updates a resource, and reports whether that changed anything.
func (r *resources) put(res resource.Resource) bool { return r.write(encode(res)) }

func (r *resources) write(e encoded) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, exists := r.specs[keyOf(e.md)]
	if exists && old == e.yaml {
		return false
	}
	r.specs[keyOf(e.md)] = e.yaml
	res := must(protobuf.Unmarshal(&cosi.Resource{
		Metadata: &cosi.Metadata{
			Namespace: e.md.Namespace(), Type: e.md.Type(), Id: e.md.ID(), Annotations: e.md.Annotations().Raw(),
			Version: resource.VersionUndefined.String(), Phase: resource.PhaseRunning.String(),
		},
		Spec: &cosi.Spec{ProtoSpec: e.proto, YamlSpec: e.yaml},
	}))
	ctx := context.Background()
	if exists {
		res.Metadata().SetVersion(must(r.state.Get(ctx, e.md)).Metadata().Version())
		check(r.state.Update(ctx, res))
	} else {
		check(r.state.Create(ctx, res))
	}
	return true
}

// remove reports whether the resource existed.
func (r *resources) remove(res resource.Resource) bool {
	gone := keyOf(*res.Metadata())
	return r.removeWhere(func(key resourceKey) bool { return key == gone })
}

// replace makes all the only resources of their type, and reports whether that changed anything.
func (r *resources) replace(kind resource.Type, all []encoded) bool {
	changed := r.removeWhere(func(key resourceKey) bool {
		return key.kind == kind && !slices.ContainsFunc(all, func(e encoded) bool { return keyOf(e.md) == key })
	})
	for _, e := range all {
		changed = r.write(e) || changed
	}
	return changed
}

func (r *resources) removeWhere(match func(resourceKey) bool) (removed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range r.specs {
		if match(key) {
			removed = true
			delete(r.specs, key)
			check(r.state.Destroy(context.Background(), resource.NewMetadata(key.namespace, key.kind, key.id, resource.VersionUndefined)))
		}
	}
	return removed
}

func (r *resources) versionOf(md resource.Metadata) string {
	found, err := r.state.Get(context.Background(), md)
	if err != nil {
		return ""
	}
	return found.Metadata().Version().String()
}

// check and must are for errors that only a bug in the lab can cause.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
