package confighop

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/versions"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/talos/talosguard"
)

const longhorn cluster.Component = "longhorn"

// evaluateHazards reads from the cluster only what some config makes relevant.
func evaluateHazards(ctx context.Context, s *session.Observation, configs []talosguard.NodeConfig, undoes bool) ([]guard.Finding, error) {
	runs, err := versions.AtStart(ctx, s)
	if err != nil {
		return nil, err
	}
	var exposure talosguard.Exposure
	_, exposure.Longhorn = runs[longhorn]
	_, exposure.Cilium = runs[cluster.Cilium]

	marks := slices.ContainsFunc(configs, func(c talosguard.NodeConfig) bool { return c.Wanted.Sysctl(guard.SrcValidMark) != "" })
	forwards := slices.ContainsFunc(configs, func(c talosguard.NodeConfig) bool {
		return c.Wanted.ForwardsKubeDNSToHost() || c.Live.ForwardsKubeDNSToHost()
	})
	if exposure.KubePrismUsers, err = kubePrismUsers(ctx, s, configs); err != nil {
		return nil, fmt.Errorf("looking for what uses KubePrism: %w", err)
	}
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
	findings := talosguard.ConfigHazards(configs, exposure)
	if undoes {
		// The pods and the other nodes still hold what the config goes back to.
		return findings, nil
	}
	return append(findings, talosguard.ConfigIdentity(configs, exposure)...), nil
}

// kubePrismUsers searches only for the ports that a config takes KubePrism off.
func kubePrismUsers(ctx context.Context, s *session.Observation, configs []talosguard.NodeConfig) (map[string][]string, error) {
	users := map[string][]string{}
	for _, config := range configs {
		port := config.Live.Identity().KubePrismPort
		if _, searched := users[port]; searched || port == "" || port == config.Wanted.Identity().KubePrismPort {
			continue
		}
		workloads, err := s.Workloads(ctx)
		if err != nil {
			return nil, err
		}
		if users[port], err = namingPort(ctx, s.Kube, workloads.Pods, port); err != nil {
			return nil, err
		}
	}
	return users, nil
}

// namingPort lists the workloads on the host's network whose pods, or whose ConfigMaps, name a port.
func namingPort(ctx context.Context, client *kube.Client, pods []corev1.Pod, port string) (names []string, err error) {
	named, seen := regexp.MustCompile(`[:"=]`+regexp.QuoteMeta(port)+`\b`), map[cluster.Owner]bool{}
	for _, pod := range pods {
		owner := cluster.OwnerOf(&pod)
		// Talos itself points the static pods at whatever there is.
		if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; !pod.Spec.HostNetwork || static || seen[owner] || cluster.PodFinished(&pod) {
			continue
		}
		seen[owner] = true
		text, _ := json.Marshal(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers))
		maps := chart.ConfigMaps(pod.Spec)
		if owner.Name == "cilium" {
			// The agent reads it through the API.
			maps = append(maps, "cilium-config")
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(maps))) {
			config, err := client.Core.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return nil, err
			}
			data, _ := json.Marshal(config.Data)
			text = append(text, data...)
		}
		if named.Match(text) {
			names = append(names, owner.String())
		}
	}
	return names, nil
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
