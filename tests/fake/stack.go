package fake

import (
	"slices"
	"time"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
)

const clusterID = "fake"

// Components lists a Talos stack's resources, in the order of an update.
var Components = []cluster.Component{cluster.Talos, Chart, cluster.Kubernetes}

var resources = append([]cluster.Component{cluster.OSPackages}, Components...)

// Config is what an operator writes.
type Config struct {
	// Versions lacks the components that the stack does not manage. That of OS packages stands for a label.
	Versions map[cluster.Component]version.Version
	Trial    bool
	// OnlyIfNeeded spares a host the reboot after its packages, unless it needs one.
	OnlyIfNeeded bool
	Rollout      policy.Rollout
	Waivers      []policy.Waiver
}

// Stack is a config, and what Pulumi keeps of it: the inputs of each resource's last update that succeeded.
type Stack struct {
	Name string
	Config
	// Stateless makes it a hop.yaml, which keeps nothing of its updates.
	Stateless bool

	cluster *Cluster
	applied map[cluster.Component]inputs
}

type inputs struct {
	target version.Version
	trial  bool
	policy policy.Policy
	// failed has Pulumi call Update again, whatever the inputs.
	failed bool
}

// NewStack adopts what the cluster was started with.
func (c *Cluster) NewStack(name string) *Stack {
	s := &Stack{Name: name, cluster: c, applied: map[cluster.Component]inputs{}}
	s.Versions = map[cluster.Component]version.Version{cluster.Talos: c.shape.Talos, cluster.Kubernetes: c.shape.Kubernetes, Chart: c.shape.Chart}
	s.Rollout = policy.Default().Rollout
	s.Rollout.Timeouts = policy.Timeouts{Pull: 5 * time.Second, Drain: 5 * time.Second, Node: 30 * time.Second, Gate: 10 * time.Second}
	if c.shape.Kubeadm {
		clear(s.Versions)
	}
	for component := range s.Versions {
		s.applied[component] = s.inputs(component)
	}
	return s
}

var hooks = func() (all []policy.Hook) {
	for _, moment := range Moments {
		all = append(all, policy.Hook{At: moment})
	}
	return all
}()

func (s *Stack) inputs(component cluster.Component) inputs {
	return inputs{
		target: s.Versions[component], trial: s.Trial && component == cluster.Kubernetes,
		policy: policy.Policy{Rollout: s.Rollout, Waivers: slices.Clone(s.Waivers), Hooks: hooks},
	}
}
