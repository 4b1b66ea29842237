package confighop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/provider/internal/client/kube"
	"github.com/hop-cluster/hop/provider/internal/model/cluster"
	"github.com/hop-cluster/hop/provider/internal/rules/guard"
	"github.com/hop-cluster/hop/provider/internal/session"
)

const longhorn cluster.Component = "longhorn"

// judgeHazards reads from the cluster only what some config makes relevant.
func judgeHazards(ctx context.Context, s *session.Observation, configs []guard.NodeConfig) ([]guard.Finding, error) {
	runs, err := s.Versions(ctx)
	if err != nil {
		return nil, err
	}
	var exposure guard.Exposure
	_, exposure.Longhorn = runs[longhorn]
	_, exposure.Cilium = runs[cluster.Cilium]

	marks := slices.ContainsFunc(configs, func(c guard.NodeConfig) bool { return c.Wanted.Sysctl(guard.SrcValidMark) != "" })
	forwards := slices.ContainsFunc(configs, func(c guard.NodeConfig) bool { return c.Wanted.ForwardsKubeDNSToHost() })
	err = kube.Retry(ctx, func(ctx context.Context) (err error) {
		if exposure.Cilium && marks {
			exposure.DNSPolicies, err = dnsPolicies(ctx, s.Kube)
		}
		if exposure.Cilium && forwards && err == nil {
			exposure.BPFHostRouting, err = bpfHostRouting(ctx, s)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading Cilium's settings, to judge the machine configs: %w", err)
	}
	return guard.ConfigHazards(configs, exposure), nil
}

func dnsPolicies(ctx context.Context, client *kube.Client) ([]string, error) {
	var names []string
	for _, resource := range []string{"ciliumnetworkpolicies", "ciliumclusterwidenetworkpolicies"} {
		policies, err := client.Objects(ctx, schema.GroupVersionResource{Group: "cilium.io", Version: "v2", Resource: resource}, "", "")
		if err != nil {
			return nil, err
		}
		for _, policy := range policies {
			if hasDNSRule(policy.Object["spec"]) || hasDNSRule(policy.Object["specs"]) {
				names = append(names, strings.TrimPrefix(policy.GetNamespace()+"/"+policy.GetName(), "/"))
			}
		}
	}
	return names, nil
}

// hasDNSRule looks for toFQDNs, or for dns under a port's rules.
func hasDNSRule(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasDNSRule)
	case map[string]any:
		return value["toFQDNs"] != nil || value["dns"] != nil || hasDNSRule([]any{value["egress"], value["toPorts"], value["rules"]})
	}
	return false
}

// bpfHostRouting follows the agent, which uses it when it masquerades in BPF and replaces kube-proxy.
func bpfHostRouting(ctx context.Context, s *session.Observation) (bool, error) {
	workloads, err := s.Workloads(ctx)
	if err != nil {
		return false, err
	}
	namespace := metav1.NamespaceSystem
	for _, agents := range workloads.DaemonSets {
		if agents.Name == "cilium" {
			namespace = agents.Namespace
		}
	}
	config, err := s.Kube.Core.CoreV1().ConfigMaps(namespace).Get(ctx, "cilium-config", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	on := func(key string) bool { return config.Data[key] == "true" }
	return on("enable-bpf-masquerade") && on("kube-proxy-replacement") && !on("enable-host-legacy-routing"), nil
}
