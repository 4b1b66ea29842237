package kubelet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Annotations with which a manifest scripts its own pods.
const (
	// BehaviourAnnotation is "never-ready" or "fail", as in Rule.
	BehaviourAnnotation = "lab.hop/behaviour"
	// LogsAnnotation holds the pod's log.
	LogsAnnotation = "lab.hop/logs"
	// ExecAnnotation holds a YAML list of answers: {command, stdout, stderr, exitCode}. The first whose command is
	// part of the command line is given.
	ExecAnnotation = "lab.hop/exec"
)

// Rule changes how pods behave, static ones included. Fields that are empty match every pod.
type Rule struct {
	Namespace, Node string
	// Selector is a label selector, such as "app=web,tier!=cache".
	Selector string
	// Image is a part of any container's image.
	Image string
	// OnlyNew spares the pods that run already, until they are restarted.
	OnlyNew bool

	// NeverReady pods run, but neither turn ready nor complete.
	NeverReady bool
	// Fail makes pods crash in a loop, or end in failure if they run to completion.
	Fail bool
	// Delay is added to the time that pods take to start.
	Delay time.Duration
	// Logs is what pods have written.
	Logs string
}

type activeRule struct {
	Rule
	selector labels.Selector
	since    time.Time
}

// AddRule puts a rule in force at once. It panics on a malformed selector.
func (f *Fleet) AddRule(rule Rule) (remove func()) {
	selector, err := labels.Parse(rule.Selector)
	if err != nil {
		panic(fmt.Sprintf("kubelet rule: %v", err))
	}
	forget := f.rules.Add(activeRule{Rule: rule, selector: selector, since: time.Now()})
	f.resync()
	return func() {
		forget()
		f.resync()
	}
}

func (f *Fleet) resync() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, k := range f.kubelets {
		k.resync()
	}
}

func (r activeRule) matches(pod *corev1.Pod, node string, started time.Time) bool {
	return (r.Namespace == "" || r.Namespace == pod.Namespace) &&
		(r.Node == "" || r.Node == node) &&
		(!r.OnlyNew || started.After(r.since)) &&
		r.selector.Matches(labels.Set(pod.Labels)) &&
		slices.ContainsFunc(slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers), func(c corev1.Container) bool {
			return strings.Contains(c.Image, r.Image)
		})
}

// state is where a pod's containers stand.
type state int

const (
	starting state = iota
	unready
	ready
	crashing
	succeeded
	failed
)

type assessment struct {
	state state
	// wait is how long a starting pod still needs, or a crashing one until its next restart.
	wait    time.Duration
	crashes int32
	logs    string
}

// assess works out what a pod does now.
func (k *Kubelet) assess(pod *corev1.Pod, r *run) assessment {
	behaviour := pod.Annotations[BehaviourAnnotation]
	neverReady, fail := behaviour == "never-ready", behaviour == "fail"
	a := assessment{wait: k.fleet.podStart - time.Since(r.started), logs: pod.Annotations[LogsAnnotation]}
	for _, rule := range k.fleet.rules.All() {
		if rule.matches(pod, k.name, r.started) {
			neverReady, fail = neverReady || rule.NeverReady, fail || rule.Fail
			a.wait += rule.Delay
			a.logs += rule.Logs
		}
	}
	if !fail {
		r.crashingSince = time.Time{}
	}
	r.running = r.running || a.wait <= 0
	switch {
	case !r.running:
		a.state = starting
	case fail && completes(pod):
		a.state = failed
	case fail:
		a.state = crashing
		a.crashes, a.wait = r.crashLoop()
	case neverReady:
		a.state = unready
	case completes(pod):
		a.state = succeeded
	default:
		a.state = ready
	}
	return a
}

// completes tells a task from a server, which has a port or a readiness probe whatever its restart policy.
func completes(pod *corev1.Pod) bool {
	once := pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
	return once && !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return len(c.Ports) > 0 || c.ReadinessProbe != nil
	})
}
