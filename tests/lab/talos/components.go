package talos

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hop-cluster/hop/tests/lab/plane"
	"github.com/hop-cluster/hop/tests/lab/talos/nodeconfig"
	"github.com/hop-cluster/hop/tests/lab/talos/release"
)

// Everything here needs the node's lock.

// staticPods has each control plane component's requests, and the protobuf field that held its extraArgs
// before Talos 1.13.
var staticPods = map[string]struct {
	cpu, memory  string
	oldExtraArgs protowire.Number
}{
	nodeconfig.APIServer:         {"200m", "512Mi", 7},
	nodeconfig.ControllerManager: {"50m", "256Mi", 6},
	nodeconfig.Scheduler:         {"10m", "64Mi", 3},
}

// publishKubelet returns the version of the KubeletSpec.
func (b *boot) publishKubelet() string {
	config := map[string]any{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"clusterDomain": b.config.Cluster().Network().DNSDomain(), "clusterDNS": []any{plane.DNSAddr},
	}
	maps.Copy(config, b.config.Machine().Kubelet().ExtraConfig())
	spec := k8s.NewKubeletSpec(k8s.NamespaceName, k8s.KubeletID)
	*spec.TypedSpec() = k8s.KubeletSpecSpec{
		Image: b.config.Image(nodeconfig.Kubelet),
		Args: command(map[string]string{
			"bootstrap-kubeconfig": constants.KubeletBootstrapKubeconfig,
			"cert-dir":             constants.KubeletPKIDir,
			"config":               "/etc/kubernetes/kubelet.yaml",
			"hostname-override":    b.hostname,
			"kubeconfig":           constants.KubeletKubeconfig,
			"node-ip":              b.node.Address(),
		}, b.config.ExtraArgs(nodeconfig.Kubelet)),
		ExtraMounts:      b.config.Machine().Kubelet().ExtraMounts(),
		ExpectedNodename: b.hostname,
		Config:           config,
	}
	if !b.denies(nodeconfig.Kubelet) {
		b.resources.put(spec)
	}
	return b.resources.versionOf(*spec.Metadata())
}

// deniedFlags are some of those that Talos keeps for itself. It takes a config that has one, and renders nothing from it.
var deniedFlags = map[string][]string{
	nodeconfig.APIServer:         {"etcd-servers", "client-ca-file", "encryption-provider-config"},
	nodeconfig.ControllerManager: {"root-ca-file"},
	nodeconfig.Scheduler:         {"config", "kubeconfig"},
	nodeconfig.Kubelet:           {"config", "kubeconfig", "cert-dir"},
}

func (b *boot) denies(component string) bool {
	extra := b.config.ExtraArgs(component)
	return slices.ContainsFunc(deniedFlags[component], func(flag string) bool { return extra[flag] != nil })
}

// publishControlPlane returns the static pods. From the first that cannot be rendered on, they stay as they were.
func (b *boot) publishControlPlane() []*corev1.Pod {
	components, versions := slices.Sorted(maps.Keys(staticPods)), map[string]string{}
	for _, component := range components {
		versions[component] = b.publishComponent(component)
	}
	for i, component := range components {
		if b.denies(component) {
			break
		}
		pod := b.staticPod(component, versions[component])
		if component == nodeconfig.APIServer {
			// This counts the config files of all three, so a change to the scheduler's restarts the API server.
			pod.Annotations[constants.AnnotationStaticPodConfigFileVersion] = "111" + versions[nodeconfig.Scheduler]
		}
		published := k8s.NewStaticPod(k8s.NamespaceName, component)
		published.TypedSpec().Pod = must(runtime.DefaultUnstructuredConverter.ToUnstructured(pod))
		b.resources.put(published)
		b.rendered[i] = pod
	}
	return slices.DeleteFunc(slices.Clone(b.rendered[:]), func(pod *corev1.Pod) bool { return pod == nil })
}

// publishComponent returns the version of the component's config resource.
func (b *boot) publishComponent(component string) string {
	extra := b.config.ExtraArgs(component)
	config := encode(b.componentConfig(component, extra))
	if !b.image.Release.HasLifecycle() {
		// A client with the newer field numbers reads these as no extraArgs at all.
		config.proto = encode(b.componentConfig(component, nil)).proto
		for _, flag := range slices.Sorted(maps.Keys(extra)) {
			entry := appendField(appendField(nil, 1, flag), 2, strings.Join(extra[flag], ","))
			config.proto = appendField(config.proto, staticPods[component].oldExtraArgs, string(entry))
		}
	}
	b.resources.write(config)
	if b.image.Release.HasDocuments() {
		config.md = resource.NewMetadata(config.md.Namespace(), config.md.Type(), "final-"+component, resource.VersionUndefined)
		if !b.denies(component) {
			b.resources.write(config)
		}
	}
	return b.resources.versionOf(config.md)
}

func appendField(message []byte, field protowire.Number, value string) []byte {
	return protowire.AppendString(protowire.AppendTag(message, field, protowire.BytesType), value)
}

func (b *boot) componentConfig(component string, extra map[string][]string) resource.Resource {
	image, cluster := b.config.Image(component), b.config.Cluster()
	args := map[string]k8s.ArgValues{}
	for flag, values := range extra {
		args[flag] = k8s.ArgValues{Values: values}
	}
	switch component {
	case nodeconfig.APIServer:
		r := k8s.NewAPIServerConfig()
		spec := r.TypedSpec()
		*spec = k8s.APIServerConfigSpec{
			Image: image, ExtraArgs: args, ControlPlaneEndpoint: cluster.Endpoint().String(), LocalPort: b.cluster.Plane.Port(),
			EtcdServers: []string{"https://localhost:2379"}, ServiceCIDRs: cluster.Network().ServiceCIDRs(), AdvertisedAddress: "$(POD_IP)",
		}
		for _, v := range cluster.APIServer().ExtraVolumes() {
			spec.ExtraVolumes = append(spec.ExtraVolumes, k8s.ExtraVolume{Name: v.Name(), HostPath: v.HostPath(), MountPath: v.MountPath(), ReadOnly: v.ReadOnly()})
		}
		return r
	case nodeconfig.ControllerManager:
		r := k8s.NewControllerManagerConfig()
		*r.TypedSpec() = k8s.ControllerManagerConfigSpec{
			Enabled: true, Image: image, ExtraArgs: args, PodCIDRs: cluster.Network().PodCIDRs(), ServiceCIDRs: cluster.Network().ServiceCIDRs(),
		}
		return r
	}
	r := k8s.NewSchedulerConfig()
	*r.TypedSpec() = k8s.SchedulerConfigSpec{Enabled: true, Image: image, ExtraArgs: args}
	return r
}

func (b *boot) defaultFlags(component string) map[string]string {
	cluster := b.config.Cluster()
	secrets := "/system/secrets/kubernetes/" + component
	switch component {
	case nodeconfig.APIServer:
		return map[string]string{
			"advertise-address":          "$(POD_IP)",
			"allow-privileged":           "true",
			"anonymous-auth":             "false",
			"bind-address":               "0.0.0.0",
			"client-ca-file":             secrets + "/ca.crt",
			"enable-admission-plugins":   "NodeRestriction",
			"encryption-provider-config": secrets + "/encryptionconfig.yaml",
			"etcd-servers":               "https://localhost:2379",
			"profiling":                  "false",
			"secure-port":                strconv.Itoa(b.cluster.Plane.Port()),
			"service-account-issuer":     cluster.Endpoint().String(),
			"service-cluster-ip-range":   strings.Join(cluster.Network().ServiceCIDRs(), ","),
		}
	case nodeconfig.ControllerManager:
		return map[string]string{
			"allocate-node-cidrs":             "true",
			"bind-address":                    "127.0.0.1",
			"cluster-cidr":                    strings.Join(cluster.Network().PodCIDRs(), ","),
			"controllers":                     "*,tokencleaner",
			"kubeconfig":                      secrets + "/kubeconfig",
			"leader-elect":                    "true",
			"profiling":                       "false",
			"use-service-account-credentials": "true",
		}
	}
	return map[string]string{
		"authentication-kubeconfig": secrets + "/kubeconfig",
		"bind-address":              "127.0.0.1",
		"config":                    "/system/config/kubernetes/kube-scheduler/scheduler-config.yaml",
		"leader-elect":              "true",
		"profiling":                 "false",
	}
}

func (b *boot) staticPod(component, configVersion string) *corev1.Pod {
	image := b.config.Image(component)
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name:      component,
			Namespace: metav1.NamespaceSystem,
			Labels: map[string]string{
				"tier": "control-plane", "k8s-app": component, "component": component,
				"app.kubernetes.io/name":       component,
				"app.kubernetes.io/version":    release.ImageVersion(image),
				"app.kubernetes.io/managed-by": "Talos",
			},
			Annotations: map[string]string{
				constants.AnnotationStaticPodSecretsVersion: "1",
				constants.AnnotationStaticPodConfigVersion:  configVersion,
			},
		},
		Spec: corev1.PodSpec{
			HostNetwork:       true,
			PriorityClassName: "system-cluster-critical",
			Containers: []corev1.Container{{
				Name:    component,
				Image:   image,
				Command: append([]string{"/usr/local/bin/" + component}, command(b.defaultFlags(component), b.config.ExtraArgs(component))...),
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
					corev1.ResourceCPU:    quantity.MustParse(staticPods[component].cpu),
					corev1.ResourceMemory: quantity.MustParse(staticPods[component].memory),
				}},
			}},
		},
	}
}
