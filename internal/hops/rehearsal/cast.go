package rehearsal

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	scratch = "/scratch"
	port    = 6443
	// nowhere is an address at which nothing listens, in the pod's own network.
	nowhere = "https://127.0.0.1:1"
	// A kubelet takes its lock file once it has validated its flags and config, and before it acts.
	lockFile      = "/nonexistent/lock"
	stoppedAtLock = "unable to acquire file lock"
)

// overrides replace a component's own flags, so that it touches nothing real. One without "=" only drops the flag.
var overrides = map[cluster.Process][]string{
	cluster.APIServer: {
		"--etcd-servers=http://127.0.0.1:2379", "--etcd-servers-overrides", "--etcd-cafile", "--etcd-certfile", "--etcd-keyfile",
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--endpoint-reconciler-type=none", "--token-auth-file=/token/file",
		"--audit-log-path=" + scratch + "/audit.log", "--audit-webhook-config-file", "--tracing-config-file",
	},
	// It validates its options, and then waits for a leader election that never comes.
	cluster.ControllerManager: {"--master=" + nowhere, "--secure-port=0", "--leader-elect=true"},
	// These two load and validate their config, write it, and exit.
	cluster.Scheduler: {"--master=" + nowhere, "--secure-port=0", "--write-config-to=" + scratch + "/scheduler.yaml"},
	cluster.Proxy:     {"--write-config-to=" + scratch + "/proxy.yaml"},
	cluster.Kubelet:   {"--cert-dir=" + scratch, "--lock-file=" + lockFile},
}

// Overrides reports whether a rehearsal replaces a flag, and so learns nothing about it.
func Overrides(process cluster.Process, flag string) bool {
	return len(Without([]string{flag}, overrides[process]...)) == 0
}

func flagName(arg string) string {
	name, _, _ := strings.Cut(arg, "=")
	return strings.ReplaceAll(name, "_", "-")
}

// Without gives a command line without some flags, and without the value that follows one as a word of its own.
func Without(args []string, flags ...string) (kept []string) {
	dropsValue := false
	for _, arg := range args {
		isFlag := strings.HasPrefix(arg, "-")
		dropped := isFlag && slices.ContainsFunc(flags, func(flag string) bool { return flagName(flag) == flagName(arg) })
		if !dropped && (isFlag || !dropsValue) {
			kept = append(kept, arg)
		}
		dropsValue = dropped && !strings.Contains(arg, "=")
	}
	return kept
}

// Part is one component as it is to run.
type Part struct {
	Process cluster.Process
	// Pod has it as the container of that name.
	Pod *corev1.PodSpec
	// Generated lists the flags that the distribution writes by itself, and would leave out for a version that lacks them.
	Generated []string
}

func (p Part) container() *corev1.Container {
	return &p.Pod.Containers[max(0, slices.IndexFunc(p.Pod.Containers, func(c corev1.Container) bool { return c.Name == string(p.Process) }))]
}

// With is the part with another image, and its command line edited.
func (p Part) With(image string, edit func([]string) []string) Part {
	p.Pod = p.Pod.DeepCopy()
	c := p.container()
	c.Image, c.Command, c.Args = image, edit(slices.Concat(c.Command, c.Args)), nil
	return p
}

// WithFlags is the part with these flags in the place of its own of the same names.
func (p Part) WithFlags(flags []string) Part {
	return p.With(p.container().Image, func(args []string) []string { return append(Without(args, flags...), flags...) })
}

// KubeletPart is a kubelet that comes as an image, and reads these files from the host.
func KubeletPart(image string, commandLine []string, files ...string) Part {
	c, pod := corev1.Container{Name: string(cluster.Kubelet), Image: image, Command: commandLine}, &corev1.PodSpec{}
	for i, file := range files {
		name := fmt.Sprint("file", i)
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: file})
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: file, Type: new(corev1.HostPathFile)}}})
	}
	pod.Containers = []corev1.Container{c}
	return Part{Process: cluster.Kubelet, Pod: pod}
}

// podOf puts some parts in one pod. That has a network of its own, no privilege, and the host's files read-only.
func podOf(parts []Part, etcdImage string) corev1.PodSpec {
	room := corev1.VolumeMount{Name: "scratch", MountPath: scratch}
	spec := corev1.PodSpec{Volumes: []corev1.Volume{{Name: room.Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}}}}
	for _, part := range parts {
		running, flags := part.container(), overrides[part.Process]
		c := corev1.Container{
			Name: string(part.Process), Image: running.Image, Env: running.Env, VolumeMounts: []corev1.VolumeMount{room}, SecurityContext: userOf(part),
			Command: slices.Concat(Without(slices.Concat(running.Command, running.Args), flags...), slices.DeleteFunc(slices.Clone(flags), func(flag string) bool { return !strings.Contains(flag, "=") })),
		}
		for _, mount := range running.VolumeMounts {
			for _, volume := range part.Pod.Volumes {
				// kube-proxy's folders of the host are only for its work.
				if volume.Name == mount.Name && (volume.HostPath == nil || part.Process != cluster.Proxy) {
					volume.Name = fmt.Sprint("v", len(spec.Volumes))
					spec.Volumes = append(spec.Volumes, volume)
					c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: mount.MountPath, SubPath: mount.SubPath, ReadOnly: true})
				}
			}
		}
		if part.Process == cluster.APIServer {
			addScratchEtcd(&spec, &c, etcdImage)
		}
		spec.Containers = append(spec.Containers, c)
	}
	return spec
}

const tokenAnnotation = "hop/token"

func addScratchEtcd(spec *corev1.PodSpec, server *corev1.Container, image string) {
	spec.Containers = append(spec.Containers, corev1.Container{
		Name: string(cluster.EtcdProcess), Image: image, VolumeMounts: server.VolumeMounts[:1:1], SecurityContext: server.SecurityContext,
		Command: []string{"/usr/local/bin/etcd", "--data-dir=" + scratch + "/etcd", "--log-level=error", "--election-timeout=500"},
	})
	// The token comes from the pod itself, so that nothing else is written to the cluster.
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "token", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
		Items: []corev1.DownwardAPIVolumeFile{{Path: "file", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + tokenAnnotation + "']"}}},
	}}})
	server.VolumeMounts = append(server.VolumeMounts, corev1.VolumeMount{Name: "token", MountPath: "/token"})
	// A node without this room turns the pod down, and the limit keeps it from crowding the real API server.
	server.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("400Mi")}, Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")},
	}
}

// userOf keeps the user, who alone may read the component's keys.
func userOf(part Part) *corev1.SecurityContext {
	pod, own := ptr.Deref(part.Pod.SecurityContext, corev1.PodSecurityContext{}), ptr.Deref(part.container().SecurityContext, corev1.SecurityContext{})
	return &corev1.SecurityContext{RunAsUser: cmp.Or(own.RunAsUser, pod.RunAsUser), RunAsGroup: cmp.Or(own.RunAsGroup, pod.RunAsGroup)}
}

// configFiles are the host's paths of the config files that a part's flags name.
func (p Part) configFiles() (files []string) {
	c := p.container()
	for _, arg := range slices.Concat(c.Command, c.Args) {
		_, file, _ := strings.Cut(arg, "=")
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(file)) {
			continue
		}
		for _, mount := range c.VolumeMounts {
			for _, volume := range p.Pod.Volumes {
				if below, inside := strings.CutPrefix(file, mount.MountPath); inside && volume.Name == mount.Name && volume.HostPath != nil {
					files = append(files, volume.HostPath.Path+below)
				}
			}
		}
	}
	return files
}
