package kubedriver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/report"
)

var coreDNSDeployment = diff.ID{Group: appsv1.GroupName, Kind: "Deployment", Namespace: kube.Namespace, Name: "coredns"}

// coreDNS is the cluster's, if it has one under kubeadm's name.
type coreDNS struct {
	exists bool
	// kept says why kubeadm must leave it alone. kubeadm would replace any Deployment of that name, whoever has made it.
	kept string
}

func readCoreDNS(ctx context.Context, k *kube.Client, c *config) (coreDNS, error) {
	var deployment *appsv1.Deployment
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		deployment, err = k.Core.AppsV1().Deployments(kube.Namespace).Get(ctx, coreDNSDeployment.Name, metav1.GetOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return coreDNS{kept: "there is none"}, nil
	} else if err != nil {
		return coreDNS{}, fmt.Errorf("reading CoreDNS's Deployment: %w", err)
	}
	return coreDNS{exists: true, kept: whyKept(deployment, c.DNS.Disabled)}, nil
}

func whyKept(deployment *appsv1.Deployment, disabled bool) string {
	if disabled || !slices.ContainsFunc(deployment.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == kubeadm.Name }) {
		return "it is not kubeadm's"
	}
	for _, entry := range deployment.ManagedFields {
		var owned struct {
			Spec struct {
				Template struct {
					Spec json.RawMessage `json:"f:spec"`
				} `json:"f:template"`
			} `json:"f:spec"`
		}
		if entry.Manager != kubeadm.Name && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil && owned.Spec.Template.Spec != nil {
			return entry.Manager + " has edited its pods, and kubeadm would overwrite that"
		}
	}
	return ""
}

func (r *rollout) planCoreDNS(s *session.Observation, p *plan.Plan) {
	if r.dns.kept != "" {
		if r.dns.exists {
			p.Rows = append(p.Rows, report.Row{Label: "dns", Text: "CoreDNS is left alone: " + r.dns.kept})
		}
		return
	}
	p.Rows = append(p.Rows, report.Row{Label: "dns", Text: "kubeadm upgrades CoreDNS, last"})
	p.Steps = append(p.Steps, plan.Step{
		Name: "CoreDNS",
		Apply: func(ctx context.Context, env plan.Env) error {
			i := slices.IndexFunc(s.Cluster.Nodes, func(node cluster.Node) bool { return node.ControlPlane && node.Unreachable == "" })
			if i < 0 {
				return errors.New("no control plane answers over SSH")
			}
			return r.run(ctx, env, s.Cluster.Nodes[i], kubeadm.JobName("CoreDNS", r.Target), kubeadm.Script("addon", r.Target.Tag(), "coredns"))
		},
		// kubeadm does not wait for it.
		Verify: func(ctx context.Context, env plan.Env) error {
			if err := kubehop.AwaitRollout(ctx, env, coreDNSDeployment, env.Policy.Rollout.Timeouts.Node); err != nil {
				return fmt.Errorf("CoreDNS did not roll out: %w\n`kubectl -n kube-system rollout undo deployment/coredns` takes it back", err)
			}
			return nil
		},
	})
}
