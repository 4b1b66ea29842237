// Package kubedriver moves Kubernetes with kubeadm. It runs a kubeadm of its own folder, so that a host's programs change
// only with its kubelet.
package kubedriver

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/model/version"
)

type kubeadmDriver struct{ client *kubeadm.Client }

// New gives the driver.
func New(client *kubeadm.Client) kubehop.Driver { return kubeadmDriver{client} }

func (kubeadmDriver) Traits() kubehop.Traits {
	return kubehop.Traits{PodsTogether: true, DrainsForMinor: true, Rehearses: true}
}

func (kubeadmDriver) ProxyConfig(_ *session.Observation, daemonSet *appsv1.DaemonSet) (config kubehop.ProxyConfig, _ error) {
	if daemonSet != nil {
		config.Manager = daemonSet.Labels["app.kubernetes.io/managed-by"]
	}
	return config, nil
}

func (d kubeadmDriver) Specs(ctx context.Context, s *session.Observation, node cluster.Node) (map[cluster.Process]cluster.Spec, error) {
	host, err := d.client.Survey(ctx, node)
	if err != nil {
		return nil, err
	}
	unfinished := func(part string, at version.Version) bool {
		return host.Job.Name == kubeadm.JobName(part, at) && !host.Job.Succeeded
	}
	kubelet := cluster.Spec{
		Image: "kubelet:" + host.Kubelet.Version.Tag(), Args: kubeletArgs(host.Kubelet, s.Catalog.Kubeadm), FeatureGates: host.Kubelet.Settings().FeatureGates,
		Unfinished: unfinished(kubeletJob, host.Kubelet.Version), EditedIn: "the kubelet's flags or config on each host",
	}
	specs := map[cluster.Process]cluster.Spec{cluster.Kubelet: withOwnFlags(kubelet)}
	for _, process := range cluster.ControlPlaneProcesses() {
		if pod := host.Manifests[process]; pod != nil {
			image := kubeadm.Main(pod).Image
			specs[process] = withOwnFlags(cluster.Spec{
				Image: image, Args: kubeadm.CommandLine(pod), Unfinished: unfinished(controlPlaneJob, imageref.Version(image)),
				EditedIn: "the ConfigMap kube-system/kubeadm-config, and out of the manifest on each control plane",
			})
		}
	}
	return specs, nil
}

// withOwnFlags counts every flag as the operator's, since none is Talos's.
func withOwnFlags(spec cluster.Spec) cluster.Spec {
	for _, arg := range spec.Args {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		spec.ExtraArgs = append(spec.ExtraArgs, name)
	}
	return spec
}

// kubeletArgs leaves out the flags that kubeadm will strip. It does so only in its own file, which kubespray's kubelet does not read.
func kubeletArgs(kubelet kubeadm.Kubelet, rules catalog.Kubeadm) []string {
	return slices.DeleteFunc(slices.Clone(kubelet.Args), func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		return slices.Contains(rules.StrippedFlags, name) && kubelet.ConfigFile == kubeadm.KubeletConfigFile && strings.Contains(kubelet.KubeadmFlags, arg)
	})
}

// rollout is one planned hop.
type rollout struct {
	kubehop.Rollout
	client *kubeadm.Client
	config *config
	dns    coreDNS
	// nodes are those with anything to move, and hosts those of them on which kubeadm runs, by name.
	nodes []cluster.Node
	hosts map[string]*host
}

func (d kubeadmDriver) Plan(ctx context.Context, s *session.Observation, wanted kubehop.Rollout, p *plan.Plan) (_ []cluster.Manifest, err error) {
	r := &rollout{Rollout: wanted, client: d.client, hosts: map[string]*host{}}
	if r.config, err = readConfig(ctx, s.Kube); err != nil {
		return nil, err
	}
	if r.dns, err = readCoreDNS(ctx, s.Kube, r.config); err != nil {
		return nil, err
	}
	for _, m := range r.Moves() {
		if !slices.Contains(cluster.Names(r.nodes), m.Node.Name) {
			r.nodes = append(r.nodes, m.Node)
		}
		if m.Process != cluster.Proxy && m.Node.Unreachable == "" {
			h := cmp.Or(r.hosts[m.Node.Name], &host{node: m.Node})
			h.movesPods, r.hosts[m.Node.Name] = h.movesPods || m.Process != cluster.Kubelet, h
		}
	}
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	for _, step := range r.Steps {
		p.Steps = append(p.Steps, r.withActions(s, step))
	}
	if r.Final {
		r.planCoreDNS(s, p)
	}
	p.Prepare, p.Findings = r.prepare, append(p.Findings, r.evaluate(s)...)
	p.Rows, p.Detail = append(p.Rows, r.rows()...), r.manifestDiff()
	return nil, nil
}

func (r *rollout) withActions(s *session.Observation, wanted kubehop.Step) plan.Step {
	step, first := wanted.Step, wanted.Moves[0]
	// kubeadm restarts etcd for a new version or new certificates, and a kubelet of a new minor restarts every static pod.
	step.StopsEtcd = step.Node.ControlPlane && !s.Cluster.Etcd.External
	switch first.Process {
	case cluster.Proxy:
		return proxyStep(step, first.To.Image, wanted.Moves[len(wanted.Moves)-1].From.Image)
	case cluster.Kubelet:
		k := &kubeletChange{rollout: r, move: first}
		step.Apply, step.Verify, step.Undo, step.Commit = k.apply, k.verify, k.undo, k.commit
	default:
		c := &controlPlaneChange{rollout: r, node: step.Node, from: first.From.Version()}
		step.Apply, step.Verify, step.Undo = c.apply, c.verify, c.undo
		if step.CannotUndo == nil {
			step.CannotUndo = c.cannotUndo
		}
	}
	return step
}

// proxyStep changes only the image. kubeadm would write the whole DaemonSet and its kubeconfig anew, over any edit.
func proxyStep(step plan.Step, wanted, previous string) plan.Step {
	step.Apply = func(ctx context.Context, env plan.Env) error {
		return kubehop.SetProxyImage(ctx, env, wanted, kubeadm.Name)
	}
	step.Verify = func(ctx context.Context, env plan.Env) error {
		return kubehop.AwaitProxy(ctx, env, wanted, env.Policy.Rollout.Timeouts.Node)
	}
	if previous != "" {
		step.Undo = func(ctx context.Context, env plan.Env) (string, error) {
			if err := kubehop.SetProxyImage(ctx, env, previous, kubeadm.Name); err != nil {
				return "", err
			}
			return "it runs " + imageref.Version(previous).Tag() + " again", kubehop.AwaitProxy(ctx, env, previous, undoTimeout(env))
		}
	}
	return step
}

// undoTimeout is at least five minutes, however soon the operator wants a new version given up on.
func undoTimeout(env plan.Env) time.Duration {
	return max(env.Policy.Rollout.Timeouts.Node, 5*time.Minute)
}
