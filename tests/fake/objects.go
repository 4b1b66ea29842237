package fake

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// objects is what the API server stores. Its lists are built from the nodes, and shared until those change.
type objects struct {
	lease          *coordinationv1.Lease
	progress       map[string]string
	revision       int
	data           int
	workloadBroken bool
	daemonSets     []appsv1.DaemonSet

	nodes []corev1.Node
	pods  []corev1.Pod
}

func (o *objects) stale() { o.nodes, o.pods = nil, nil }

func (o *objects) holder() string {
	if o.lease == nil {
		return ""
	}
	return *o.lease.Spec.HolderIdentity
}

func (o *objects) storeLease(lease *coordinationv1.Lease) {
	o.revision++
	o.lease = lease.DeepCopy()
	o.lease.ResourceVersion = strconv.Itoa(o.revision)
}

func condition(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

func (c *Cluster) nodeObjects() []corev1.Node {
	if c.stored.nodes != nil {
		return c.stored.nodes
	}
	c.stored.nodes = make([]corev1.Node, len(c.nodes))
	for i, n := range c.nodes {
		object := &c.stored.nodes[i]
		object.Name, object.Spec.Unschedulable = n.name, n.cordoned
		object.Status = corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.address}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: condition(n.ready())}},
			NodeInfo:   corev1.NodeSystemInfo{OSImage: n.talos.Tag(), BootID: n.bootID(), KubeletVersion: n.components[cluster.Kubelet].Version.Tag()},
		}
		if n.controlPlane {
			object.Labels = controlPlaneLabels
		}
		if n.cordoned {
			object.Annotations = cordonMark
		}
	}
	return c.stored.nodes
}

var (
	controlPlaneLabels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	cordonMark         = map[string]string{"hop/cordoned": "true"}
	mirrorMark         = map[string]string{corev1.MirrorPodAnnotationKey: ""}
)

func (c *Cluster) podObjects() []corev1.Pod {
	if c.stored.pods != nil {
		return c.stored.pods
	}
	c.stored.pods = make([]corev1.Pod, 0, 3*c.shape.ControlPlanes)
	for _, n := range c.nodes[:c.shape.ControlPlanes] {
		for _, process := range cluster.ControlPlaneProcesses() {
			running := n.components[process]
			c.stored.pods = append(c.stored.pods, corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: string(process) + "-" + n.name, Annotations: mirrorMark},
				Spec:       corev1.PodSpec{NodeName: n.name, Containers: []corev1.Container{{Name: string(process), Image: running.image(process), Args: running.args()}}},
				Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: condition(n.serves(process))}}},
			})
		}
	}
	return c.stored.pods
}

// AddDaemonSet adds one to kube-system that wants a pod on each node.
func (c *Cluster) AddDaemonSet(name, image string) {
	defer c.lock()()
	set := appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}}
	set.Spec.Template.Spec.Containers, set.Status.DesiredNumberScheduled = []corev1.Container{{Image: image}}, int32(len(c.nodes))
	c.stored.daemonSets = append(c.stored.daemonSets, set)
}

// deployments has one that wants a pod, and never gets it, while a workload is broken.
func (c *Cluster) deployments() []appsv1.Deployment {
	if !c.stored.workloadBroken {
		return nil
	}
	return []appsv1.Deployment{{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(1))}}}
}
